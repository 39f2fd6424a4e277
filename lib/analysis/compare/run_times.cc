#include "analysis/compare/run_times.h"

#include <algorithm>
#include <utility>

#include "analysis/compare/step_times.h"
#include "analysis/compare/waiting_times.h"
#include "analysis/framework/stats.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using Times = RunTimes::Times;

Times TimesIn(const Table& table, const Row& row) {
  const auto count =
      static_cast<int64_t>(table.IntegerIn(row, "count").value_or(0));
  Estimate total = {
      static_cast<double>(table.IntegerIn(row, "total_ns").value_or(0)),
      std::nullopt};
  if (const auto spread = table.IntegerIn(row, "stddev_ns");
      spread && count > 1) {
    total.variance = static_cast<double>(count) * static_cast<double>(*spread) *
                     static_cast<double>(*spread);
    total.freedom = static_cast<double>(count - 1);
  }
  return {count, total};
}

void AddScopes(const Table& scopes, RunTimes& run) {
  std::map<RunTimes::Key, std::vector<double>> steps;
  for (const Row& row : scopes.rows) {
    const Times times = TimesIn(scopes, row);
    if (times.count == 0) continue;
    const std::string name = scopes.TextIn(row, "name");
    const std::string domain = scopes.TextIn(row, "domain");
    const RunTimes::Key key = {domain == format::kMpiDomain ? "call" : "scope",
                               domain, std::string(WithoutStepNumber(name))};
    if (key.name != name) steps[key].push_back(times.total_ns.value);
    run.times[key].count += times.count;
    run.times[key].total_ns += times.total_ns;
  }
  for (const auto& [key, totals] : steps) {
    const auto count = static_cast<double>(totals.size());
    const Estimate mean = Estimate::MeanOf(totals);
    Estimate& total = run.times[key].total_ns;
    total.variance = mean.variance
                         ? std::optional(*mean.variance * count * count)
                         : std::nullopt;
    total.freedom = mean.freedom;
  }
}

void Add(const Table& table, const char* kind, const char* column,
         const char* all, RunTimes& run) {
  Times sum = {.sums_others = true};
  bool any_spread = false;
  for (const Row& row : table.rows) {
    Times times = TimesIn(table, row);
    const std::string name = table.TextIn(row, column);
    // Each process has rows of its own for its graphs.
    Times& own = run.times[{
        kind, "",
        name.empty() ? "graph " + Readable(table.CellIn(row, column), Unit::kId)
                     : name}];
    own.count += times.count;
    own.total_ns += times.total_ns;
    // One that ran once must not hide the others' spread.
    any_spread |= times.total_ns.variance.has_value();
    times.total_ns.variance = times.total_ns.variance.value_or(0);
    sum.count += times.count;
    sum.total_ns += times.total_ns;
  }
  if (!any_spread) sum.total_ns.variance = std::nullopt;
  if (all != nullptr && sum.count > 0) run.times[{kind, "", all}] = sum;
}

void AddMetrics(const Table& table, RunTimes& run) {
  for (const Row& row : table.rows) {
    Estimate mean = {std::get<double>(table.CellIn(row, "mean")), std::nullopt};
    if (const auto* spread =
            std::get_if<double>(&table.CellIn(row, "stddev"))) {
      const auto count =
          static_cast<double>(table.IntegerIn(row, "count").value());
      mean.variance = *spread * *spread / count;
      mean.freedom = count - 1;
    }
    run.metrics[{table.TextIn(row, "name"), table.TextIn(row, "metric")}] =
        mean;
  }
}

void AddWaiting(const Table& table, RunTimes& run) {
  for (const Row& row : table.rows) {
    const std::string kind = table.TextIn(row, "kind");
    const auto add = [&](const RunTimes::Key& key) {
      const auto found = run.times.find(key);
      if (found == run.times.end()) return;
      found->second.waiting_ns +=
          static_cast<double>(table.IntegerIn(row, "waiting_ns").value());
    };
    add({kind, table.TextIn(row, "domain"), table.TextIn(row, "name")});
    if (kind == "kernel") add({kind, "", "(all kernels)"});
  }
}

void NoteProcesses(const Table& overview, const Filter& filter, RunTimes& run) {
  run.processes = overview.rows.size();
  WideInt recorded_ns = 0;
  for (const Row& row : overview.rows) {
    recorded_ns = std::max(recorded_ns,
                           overview.IntegerIn(row, "recorded_ns").value_or(0));
    run.gpu_recorded |= overview.CellIn(row, "gpu_recorded") == Cell(true);
    run.whole &= overview.CellIn(row, "finished") == Cell(true);
  }
  for (const char* loss :
       {"dropped_scopes", "dropped_marks", "dropped_gpu_records",
        "lost_gpu_buffers", "missing_chunks", "evicted_chunks"}) {
    run.whole &= overview.SumOf(loss) == 0;
  }
  if (filter.from_ns || filter.to_ns) return;
  run.times[{"run", "", RunTimes::kRecordedTime}] = {
      1, {static_cast<double>(recorded_ns), std::nullopt}, true};
}

}  // namespace

absl::StatusOr<RunTimes> RunTimes::Of(const reader::JobRequest& job,
                                      const Filter& filter) {
  Filter all_names = filter;
  all_names.name_part.clear();
  absl::StatusOr<Stats> stats =
      ComputeStats({.job = job,
                    .filter = all_names,
                    .reports = {"overview", "scopes", "kernels", "graphs",
                                "copies", "api", "metrics"},
                    .unlisted = {&kStepTimes, &kWaitingTimes, &kMpiElapsed}});
  if (!stats.ok()) return stats.status();
  RunTimes run = {.warnings = std::move(stats->warnings)};
  NoteProcesses((*stats)["overview"], filter, run);
  const Table& steps = (*stats)[kStepTimes.name];
  if (!steps.rows.empty()) {
    run.times[{"run", "", "(steps)"}] = TimesIn(steps, steps.rows[0]);
  }
  AddScopes((*stats)["scopes"], run);
  Add((*stats)["kernels"], "kernel", "name", "(all kernels)", run);
  Add((*stats)["graphs"], "kernel", "graph", nullptr, run);
  Add((*stats)["copies"], "copy", "kind", "(all copies)", run);
  Add((*stats)["api"], "call", "name", nullptr, run);
  AddWaiting((*stats)[kWaitingTimes.name], run);
  if (const Table& mpi = (*stats)[kMpiElapsed.name]; !mpi.rows.empty()) {
    run.times[{"run", "", kMpiTime}] = {
        1, {static_cast<double>(mpi.SumOf("elapsed_ns")), std::nullopt}, true};
  }
  AddMetrics((*stats)["metrics"], run);
  return run;
}

}  // namespace gpuprof::analysis
