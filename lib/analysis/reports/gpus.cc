// The GPUs that ran work, told apart by UUID.
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class Gpus final : public Report {
 public:
  using Report::Report;

  void OnDevice(const format::Device& device) override {
    if (device.cuda_visible) gpus_[device.id].device = device;
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!Wants(work)) return;
    Gpu& gpu = gpus_[work.device];
    ++gpu.ops;
    gpu.ns += work.duration_ns;
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, gpu] : std::exchange(gpus_, {})) {
      if (gpu.ops == 0) continue;
      Row row = {Number(process().rank), Number(process().pid), Number(id),
                 Number(gpu.ops), Number(gpu.ns)};
      if (const std::optional<format::Device>& device = gpu.device) {
        row.insert(
            row.end(),
            {device->name, TextIfAny(device->uuid),
             absl::StrCat(device->compute_major, ".", device->compute_minor),
             Number(device->multiprocessors), Number(device->memory_bytes)});
      }
      rows_.push_back(std::move(row));
    }
  }

  Table Finish(const reader::NameTable& /*names*/) override {
    Table table = {.title = "GPUs",
                   .columns = {{"rank", Unit::kId, "Rank"},
                               {"pid", Unit::kId},
                               {"device", Unit::kId, "GPU"},
                               {"gpu_ops", Unit::kCount, "GPU ops"},
                               {"gpu_ns", Unit::kNs, "GPU time"},
                               {"model", Unit::kText, "Model"},
                               {"uuid", Unit::kText, "UUID"},
                               {"compute_capability", Unit::kText},
                               {"multiprocessors", Unit::kCount},
                               {"memory_bytes", Unit::kBytes, "Memory"}},
                   .rows = std::move(rows_)};
    for (Row& row : table.rows) row.resize(table.columns.size());
    return table;
  }

 private:
  struct Gpu {
    std::optional<format::Device> device;
    uint64_t ops = 0;
    uint64_t ns = 0;
  };

  std::map<uint32_t, Gpu> gpus_;
  std::vector<Row> rows_;
};

}  // namespace

const ReportKind kGpus = {"gpus", "the GPUs that each process ran work on",
                          Make<Gpus>};

}  // namespace gpuprof::analysis
