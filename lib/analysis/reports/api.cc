// The report `api`: CPU time in CUDA or OpenCL API calls. A row is one
// function, with statistics of its calls' durations over all threads and
// processes.
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/names/call_kind.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class ApiCalls final : public Report {
 public:
  using Report::Report;

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (!WantsTime(call.span.start_ns)) return;
    by_name_[call.name].Add(call.span.duration_ns);
    if (call.result != 0 && IsFailure(names()[call.name], call.result)) {
      ++failed_[call.name];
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

  void Merge(ApiCalls& later) {
    AddByKey(by_name_, later.by_name_);
    AddByKey(failed_, later.failed_);
  }

  void Serialize(reader::Archive& archive) override {
    archive(by_name_, failed_);
  }

  Table Finish() override {
    TimedRows rows(Title(), {{"name", Unit::kName, "Name"}},
                   {{"failed", Unit::kCount, "Failed", true}});
    for (const auto& [name, durations] : by_name_) {
      // Summaries and most other tools do not record results.
      rows.Add({names()[name]}, durations,
               {NumberIf(failed_[name] > 0, failed_[name])});
    }
    return std::move(rows).Finish();
  }

 private:
  [[nodiscard]] const char* Title() const {
    const auto any_begins_with = [this](absl::string_view prefix) {
      return absl::c_any_of(by_name_, [&](const auto& entry) {
        return absl::StartsWith(names()[entry.first], prefix);
      });
    };
    if (any_begins_with("cu")) return "CUDA calls";
    if (any_begins_with("hip")) return "HIP calls";
    return any_begins_with("cl") ? "OpenCL calls" : "CUDA calls";
  }

  absl::flat_hash_map<format::NameId, uint64_t> failed_;
  absl::flat_hash_map<format::NameId, DurationHistogram> by_name_;
};

}  // namespace

const ReportKind kApi = {"api", "CPU time by CUDA or OpenCL function",
                         FactoryOf<ApiCalls>()};

}  // namespace gpuprof::analysis
