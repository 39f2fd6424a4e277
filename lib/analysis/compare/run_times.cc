// Reads one run for `gpuprof diff`. Runs reports of `gpuprof stats`, such as
// `scopes` and `kernels`, and converts each row of their tables to a count and
// a total time with its variance.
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

// Reads a row that has the columns of DurationHistogram. The durations are
// taken to be independent, so the variance of their total is count x stddev^2.
Times TimesIn(const Table& table, const Row& row) {
  const auto count =
      static_cast<int64_t>(table.IntegerIn(row, "count").value_or(0));
  Estimate total = {
      static_cast<double>(table.IntegerIn(row, "total_ns").value_or(0)),
      std::nullopt};
  if (const auto stddev = table.IntegerIn(row, "stddev_ns");
      stddev && count > 1) {
    total.variance = static_cast<double>(count) * static_cast<double>(*stddev) *
                     static_cast<double>(*stddev);
    total.dof = static_cast<double>(count - 1);
  }
  return {count, total};
}

// Adds the report `scopes`. PyTorch's ProfilerStep#N scopes become one row,
// whose variance comes from the spread between the steps.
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
    total.dof = mean.dof;
  }
}

// Adds each row of `table` with the given kind, under the name in `column`. If
// `sum_row` is not null, also adds the sum of all rows under that name.
void AddRows(const Table& table, const char* kind, const char* column,
             const char* sum_row, RunTimes& run) {
  Times sum = {.is_aggregate = true};
  bool has_variance = false;
  for (const Row& row : table.rows) {
    Times times = TimesIn(table, row);
    const std::string name = table.TextIn(row, column);
    // A graph has an id instead of a name, and one row for each process.
    Times& entry = run.times[{
        kind, "",
        name.empty() ? "graph " + Readable(table.CellIn(row, column), Unit::kId)
                     : name}];
    entry.count += times.count;
    entry.total_ns += times.total_ns;
    // A row with one instance has no variance. Count it as zero, or the
    // variance of the whole sum would be unknown.
    has_variance |= times.total_ns.variance.has_value();
    times.total_ns.variance = times.total_ns.variance.value_or(0);
    sum.count += times.count;
    sum.total_ns += times.total_ns;
  }
  if (!has_variance) sum.total_ns.variance = std::nullopt;
  if (sum_row != nullptr && sum.count > 0) run.times[{kind, "", sum_row}] = sum;
}

// Adds the report `metrics`. The variance of a mean is stddev^2 / count.
void AddMetrics(const Table& table, RunTimes& run) {
  for (const Row& row : table.rows) {
    Estimate mean = {std::get<double>(table.CellIn(row, "mean")), std::nullopt};
    if (const auto* stddev =
            std::get_if<double>(&table.CellIn(row, "stddev"))) {
      const auto count =
          static_cast<double>(table.IntegerIn(row, "count").value());
      mean.variance = *stddev * *stddev / count;
      mean.dof = count - 1;
    }
    run.metrics[{table.TextIn(row, "name"), table.TextIn(row, "metric")}] =
        mean;
  }
}

// Adds the waiting time from kWaitingTimes to the rows that already exist.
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

// Adds the process count, the completeness and the recorded time, which is the
// longest time for which any process was recorded.
void AddOverview(const Table& overview, const Filter& filter, RunTimes& run) {
  run.processes = overview.rows.size();
  WideInt recorded_ns = 0;
  for (const Row& row : overview.rows) {
    recorded_ns = std::max(recorded_ns,
                           overview.IntegerIn(row, "recorded_ns").value_or(0));
    run.gpu_recorded |= overview.CellIn(row, "gpu_recorded") == Cell(true);
    run.is_complete &= overview.CellIn(row, "finished") == Cell(true);
  }
  for (const char* loss :
       {"dropped_scopes", "dropped_marks", "dropped_gpu_records",
        "lost_gpu_buffers", "missing_chunks", "evicted_chunks"}) {
    run.is_complete &= overview.SumOf(loss) == 0;
  }
  // The recorded time ignores --from and --to, so it would mislead with them.
  if (filter.from_ns || filter.to_ns) return;
  run.times[{"run", "", RunTimes::kRecordedTime}] = {
      1, {static_cast<double>(recorded_ns), std::nullopt}, true};
}

}  // namespace

absl::StatusOr<RunTimes> RunTimes::Read(const reader::JobRequest& job,
                                        const Filter& filter) {
  // The caller applies --name, so that the aggregate rows include everything.
  Filter all_names = filter;
  all_names.name_part.clear();
  absl::StatusOr<Stats> stats =
      ComputeStats({.job = job,
                    .filter = all_names,
                    .reports = {"overview", "scopes", "kernels", "graphs",
                                "copies", "api", "metrics", "metadata"},
                    .unlisted = {&kStepTimes, &kWaitingTimes, &kMpiElapsed}});
  if (!stats.ok()) return stats.status();
  const Stats& tables = *stats;
  RunTimes run = {.warnings = std::move(stats->warnings)};
  AddOverview(tables["overview"], filter, run);
  const Table& steps = tables[kStepTimes.name];
  if (!steps.rows.empty()) {
    run.times[{"run", "", "(steps)"}] = TimesIn(steps, steps.rows[0]);
  }
  AddScopes(tables["scopes"], run);
  AddRows(tables["kernels"], "kernel", "name", "(all kernels)", run);
  AddRows(tables["graphs"], "kernel", "graph", nullptr, run);
  AddRows(tables["copies"], "copy", "kind", "(all copies)", run);
  AddRows(tables["api"], "call", "name", nullptr, run);
  AddWaiting(tables[kWaitingTimes.name], run);
  if (const Table& mpi = tables[kMpiElapsed.name]; !mpi.rows.empty()) {
    run.times[{"run", "", kMpiTime}] = {
        1, {static_cast<double>(mpi.SumOf("elapsed_ns")), std::nullopt}, true};
  }
  AddMetrics(tables["metrics"], run);
  const Table& metadata = tables["metadata"];
  for (const Row& row : metadata.rows) {
    run.metadata[{metadata.TextIn(row, "kind"), metadata.TextIn(row, "key")}]
        .insert(metadata.TextIn(row, "value"));
  }
  return run;
}

}  // namespace gpuprof::analysis
