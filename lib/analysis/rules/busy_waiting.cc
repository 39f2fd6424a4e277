// GPUs that look busy from outside, but spend that time in NCCL.
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/trackers/gpu_use.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr double kLooksBusy = 0.8;

class BusyWaitingRule final : public Rule {
 public:
  explicit BusyWaitingRule(ProcessContext& context)
      : Rule(context),
        boards_(context.Use<PhysicalGpus>()),
        use_(context.Use<GpuUse>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const PhysicalGpuTotals* gpu : boards_.Gpus()) {
      const double shown = gpu->Mean(format::Metric::kUtilization).value_or(0);
      for (const uint32_t device : gpu->board.devices) {
        const auto found = use_.devices().find(device);
        if (found == use_.devices().end() || shown < kLooksBusy) continue;
        const BusyTimes& own = found->second.times;
        if (2 * own.exposed_comm_ns <= own.span_ns) continue;
        ++gpus_;
        shown_ += shown;
        times_ += own;
      }
    }
  }

  void Merge(BusyWaitingRule& later) {
    gpus_ += later.gpus_;
    shown_ += later.shown_;
    times_ += later.times_;
  }

  std::vector<Finding> Finish() override {
    return {
        {.rule = "busy-in-nccl",
         .tally = {.count = gpus_, .cost_ns = times_.exposed_comm_ns},
         .evidence = absl::StrCat(
             "NVML shows ", Counted(gpus_, "GPU", "GPUs"), " as ",
             Readable(Ratio(shown_, gpus_), Unit::kShare), " utilised, but ",
             Percent(times_.exposed_comm_ns, times_.span_ns),
             " of the time was in communication alone, and only ",
             Percent(times_.compute_ns, times_.span_ns), " computed."),
         .remedy =
             "A communication kernel counts as use while it waits, so do not "
             "judge this job by nvidia-smi. The reports waits and nccl "
             "say whether a rank is late or the network slow."}};
  }

 private:
  const PhysicalGpus& boards_;
  const GpuUse& use_;
  uint64_t gpus_ = 0;
  double shown_ = 0;
  JobBusyTimes times_;
};

}  // namespace

const RuleKind kBusyWaitingRule = {FactoryOf<BusyWaitingRule>()};

}  // namespace gpuprof::analysis
