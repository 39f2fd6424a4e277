// GPU time by kernel.
#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"
#include "analysis/timed_rows.h"

namespace gpuprof::analysis {
namespace {

class Kernels final : public Report {
 public:
  using Report::Report;

  void OnKernel(const format::Kernel& kernel) override {
    if (Wants(kernel)) by_name_[kernel.name].Add(kernel.span.duration_ns);
  }

  Table Finish(const reader::NameTable& names) override {
    TimedRows rows("Kernels", {{"name", Unit::kKernelName, "Name"}});
    for (const auto& [name, durations] : by_name_) {
      rows.Add({names[name]}, durations);
    }
    return std::move(rows).Finish();
  }

 private:
  absl::flat_hash_map<format::NameId, Durations> by_name_;
};

}  // namespace

const ReportKind kKernels = {"kernels", "GPU time by kernel", Make<Kernels>};

}  // namespace gpuprof::analysis
