// Builds the table of `gpuprof diff` that compares each kernel's hardware
// counters (metrics), as means per launch, between the "before" and "after"
// runs.
#include "analysis/compare/metric_diff.h"

#include <cmath>
#include <tuple>

namespace gpuprof::analysis {
namespace {

// Averages each kernel's metrics over the runs that have them.
auto AverageMetrics(absl::Span<const RunTimes> runs, bool between_runs) {
  decltype(RunTimes::metrics) means;
  std::map<decltype(means)::key_type, std::vector<double>> values;
  for (const RunTimes& run : runs) {
    for (const auto& [key, mean] : run.metrics) {
      values[key].push_back(mean.value);
      means[key] += mean;
    }
  }
  for (auto& [key, mean] : means) {
    if (between_runs) {
      mean = Estimate::MeanOf(values[key]);
    } else {
      mean *= 1 / static_cast<double>(values[key].size());
    }
  }
  return means;
}

}  // namespace

Table DiffMetrics(absl::Span<const RunTimes> before,
                  absl::Span<const RunTimes> after, bool between_runs) {
  Table table = {.report = "diff-metrics",
                 .title = "Hardware counters, mean per launch",
                 .columns = {{"verdict", Unit::kText, "Verdict"},
                             {"change", Unit::kShare, "Change"},
                             {"noise", Unit::kShare, "Noise"},
                             {"before", Unit::kReal, "Before"},
                             {"after", Unit::kReal, "After"},
                             {"metric", Unit::kText, "Metric"},
                             {"name", Unit::kKernelName, "Name"}}};
  const auto new_means = AverageMetrics(after, between_runs);
  for (const auto& [key, old] : AverageMetrics(before, between_runs)) {
    const auto found = new_means.find(key);
    if (found == new_means.end()) continue;
    const double change = found->second.value - old.value;
    const std::optional<double> noise = NoiseBetween(old, found->second);
    std::string verdict = change > 0 ? "higher" : "lower";
    if (!noise) verdict += '?';
    if (std::abs(change) <= noise.value_or(0)) verdict = "same";
    table.rows.push_back({verdict, Ratio(change, std::abs(old.value)),
                          noise ? Ratio(*noise, std::abs(old.value)) : Cell(),
                          old.value, found->second.value, key.second,
                          key.first});
  }
  // Sort the largest change first, and rows within the noise last. A change
  // from zero has no ratio, and counts as the largest.
  const auto sort_key = [](const Row& row) {
    const auto* ratio = std::get_if<double>(&row[1]);
    return std::tuple(std::get<std::string>(row[0]) == "same",
                      ratio == nullptr ? -HUGE_VAL : -std::abs(*ratio));
  };
  absl::c_stable_sort(table.rows, [&sort_key](const Row& a, const Row& b) {
    return sort_key(a) < sort_key(b);
  });
  return table;
}

}  // namespace gpuprof::analysis
