// The report `api`: CPU time in CUDA or OpenCL API calls. A row is one
// function, with statistics of its calls' durations over all threads and
// processes.
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class ApiCalls final : public Report {
 public:
  using Report::Report;

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (WantsTime(call.span.start_ns)) {
      by_name_[call.name].Add(call.span.duration_ns);
    }
  }

  // A summary has sums and histograms instead of individual events.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns)) return;
    for (const format::Total& total : totals) {
      if (total.kind == format::Total::Kind::kCall) {
        by_name_[total.name].Add(total);
      }
    }
  }

  void Merge(ApiCalls& later) { AddByKey(by_name_, later.by_name_); }

  void Serialize(reader::Archive& archive) override { archive(by_name_); }

  Table Finish() override {
    // Only the title depends on this. OpenCL functions all begin with "cl".
    const bool opencl = !by_name_.empty() &&
                        absl::c_all_of(by_name_, [this](const auto& entry) {
                          return absl::StartsWith(names()[entry.first], "cl");
                        });
    TimedRows rows(opencl ? "OpenCL calls" : "CUDA calls",
                   {{"name", Unit::kName, "Name"}});
    for (const auto& [name, durations] : by_name_) {
      rows.Add({names()[name]}, durations);
    }
    return std::move(rows).Finish();
  }

 private:
  absl::flat_hash_map<format::NameId, DurationHistogram> by_name_;
};

}  // namespace

const ReportKind kApi = {"api", "CPU time by CUDA or OpenCL function",
                         FactoryOf<ApiCalls>()};

}  // namespace gpuprof::analysis
