// The finding busy-in-nccl: NVML, the library behind nvidia-smi, reports a GPU
// as highly utilized, but the GPU spends over half its time in communication
// kernels with no compute running ("exposed" communication). NVML counts any
// running kernel as utilization, even one that only waits for other ranks.
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/trackers/gpu_use.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The minimum mean NVML utilization at which a GPU looks busy.
constexpr double kHighUtilization = 0.8;

class BusyWaitingRule final : public Rule {
 public:
  explicit BusyWaitingRule(ProcessContext& context)
      : Rule(context),
        telemetry_(context.Use<PhysicalGpus>()),
        gpu_use_(context.Use<GpuUse>()) {}

  // Joins each physical GPU's NVML samples with this process's work on it.
  // `info.devices` lists the CUDA device numbers that refer to that GPU.
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const PhysicalGpuTotals* gpu : telemetry_.Gpus()) {
      const double usage = gpu->Mean(format::Metric::kUtilization).value_or(0);
      if (usage < kHighUtilization) continue;
      for (const uint32_t device : gpu->info.devices) {
        const auto found = gpu_use_.devices().find(device);
        if (found == gpu_use_.devices().end()) continue;
        const BusyTimes& times = found->second.times;
        if (2 * times.exposed_comm_ns <= times.span_ns) continue;
        ++gpu_count_;
        utilization_sum_ += usage;
        times_ += times;
      }
    }
  }

  void Merge(BusyWaitingRule& later) {
    gpu_count_ += later.gpu_count_;
    utilization_sum_ += later.utilization_sum_;
    times_ += later.times_;
  }

  std::vector<Finding> Finish() override {
    return {
        {.rule = "busy-in-nccl",
         .tally = {.count = gpu_count_, .cost_ns = times_.exposed_comm_ns},
         .evidence = absl::StrCat(
             "NVML reports ", Counted(gpu_count_, "GPU", "GPUs"), " as ",
             Readable(Ratio(utilization_sum_, gpu_count_), Unit::kShare),
             " utilized, but ", Percent(times_.exposed_comm_ns, times_.span_ns),
             " of the time was exposed communication and only ",
             Percent(times_.compute_ns, times_.span_ns), " was compute."),
         .remedy = "A waiting communication kernel counts as utilization, so "
                   "nvidia-smi is misleading here. --report waits and --report "
                   "nccl show whether a rank is late or the network is slow."}};
  }

 private:
  const PhysicalGpus& telemetry_;
  const GpuUse& gpu_use_;
  // Sums over the GPUs that the rule applies to.
  uint64_t gpu_count_ = 0;
  double utilization_sum_ = 0;
  JobBusyTimes times_;
};

}  // namespace

const RuleKind kBusyWaitingRule = {FactoryOf<BusyWaitingRule>()};

}  // namespace gpuprof::analysis
