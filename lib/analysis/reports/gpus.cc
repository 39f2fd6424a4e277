// The report `gpus`: which GPUs ran work. A row is one GPU of one process, with
// its model and UUID, and the count and summed duration of its operations.
#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class Gpus final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!Wants(work)) return;
    Gpu& gpu = gpus_[work.stream_id.device];
    ++gpu.ops;
    gpu.ns += work.span.duration_ns;
  }

  // The summaries of format 1.0 do not name the GPU.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns)) return;
    for (const format::Total& total : totals) {
      if (total.is_gpu_work() && total.device != format::kNoId &&
          WantsDevice(total.device)) {
        gpus_[total.device].ops += total.count;
        gpus_[total.device].ns += total.total_ns;
      }
    }
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, gpu] : gpus_) {
      // The cells from `model` to `memory_bytes`. They stay missing if the
      // trace does not describe the GPU, and a zero in a description means
      // unknown.
      Row model(5);
      if (const format::Device* device = context().DeviceOf(id)) {
        model = {
            TextIfAny(device->name), TextIfAny(device->uuid),
            device->compute_major == 0
                ? Cell()
                : absl::StrCat(device->compute_major, ".",
                               device->compute_minor),
            NumberIf(device->multiprocessors != 0, device->multiprocessors),
            NumberIf(device->memory_bytes != 0, device->memory_bytes)};
      }
      AddRow(
          Join<Cell>({{IdIfAny(id), Number(gpu.ops), Number(gpu.ns)}, model}));
    }
  }

  Table Finish() override {
    return TakeTable("GPUs", {{"device", Unit::kId, "GPU"},
                              {"gpu_ops", Unit::kCount, "GPU ops"},
                              {"gpu_ns", Unit::kNs, "GPU time"},
                              {"model", Unit::kText, "Model"},
                              {"uuid", Unit::kText, "UUID"},
                              {"compute_capability", Unit::kText},
                              {"multiprocessors", Unit::kCount},
                              {"memory_bytes", Unit::kBytes, "Memory"}});
  }

 private:
  struct Gpu {
    uint64_t ops = 0;
    uint64_t ns = 0;
  };

  std::map<uint32_t, Gpu> gpus_;
};

}  // namespace

const ReportKind kGpus = {"gpus", "the GPUs that each process ran work on",
                          FactoryOf<Gpus>()};

}  // namespace gpuprof::analysis
