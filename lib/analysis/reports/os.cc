// The reports on time in C library calls that may block: locks, sleeps, polls
// and file I/O. A row of `os` is one function, over all threads and processes.
// A row of `os-scopes` is one function and its innermost scope.
#include <map>

#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/name_pair.h"
#include "common/format/probes.h"

namespace gpuprof::analysis {
namespace {

// The report `os`, or with kByScope `os-scopes`.
template <bool kByScope>
class OsCalls final : public Report {
 public:
  explicit OsCalls(ProcessContext& context)
      : Report(context),
        host_(kByScope ? &context.Use<HostTracker>() : nullptr) {}

  void OnOsCall(const format::OsCall& call) override {
    if (!WantsTime(call.span.start_ns)) return;
    NamePair key = {.second = call.name};
    // HostTracker knows which scope each thread is in at this point.
    if constexpr (kByScope) key.first = host_->SiteOf(call.tid).scope;
    times_[key].Add(call.span.duration_ns);
  }

  void Merge(OsCalls& later) { AddByKey(times_, later.times_); }
  void Serialize(reader::Archive& archive) override { archive(times_); }

  Table Finish() override {
    std::vector<Column> keys = {{"name", Unit::kName, "Name"}};
    if (kByScope) keys.push_back({"scope", Unit::kText, "Scope"});
    TimedRows rows(kByScope ? "Calls that may block, by innermost scope"
                            : "Calls that may block, on all threads",
                   keys);
    for (const auto& [key, durations] : times_) {
      Row cells = {names()[key.second], ScopeText(names(), key.first)};
      // Drops the scope for `os`.
      cells.resize(keys.size());
      rows.Add(cells, durations);
    }
    Table table = std::move(rows).Finish();
    table.notes = {
        times_.empty()
            ? "To record these calls, use gpuprof run --trace default,os."
            : "Calls that had not returned by the end are not counted."};
    return table;
  }

 private:
  const HostTracker* host_;                      // Null unless kByScope.
  std::map<NamePair, DurationHistogram> times_;  // By scope and function.
};

}  // namespace

const ReportKind kOs = {"os", "time in locks, sleeps, polls and file I/O",
                        FactoryOf<OsCalls<false>>()};
const ReportKind kOsScopes = {"os-scopes", "time in blocking calls, by scope",
                              FactoryOf<OsCalls<true>>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
