// The report `metrics`: the raw values of the hardware counters that --metrics
// collected. A row is one kernel and metric, with the mean, minimum, maximum
// and standard deviation over the measured launches.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

struct MetricStats {
  void Serialize(auto& archive) { archive(count, mean, min, max, m2); }

  // The parallel form of Welford's algorithm. A plain sum of squares would lose
  // a small variance of large values to rounding.
  MetricStats& operator+=(const MetricStats& other) {
    const double delta = other.mean - mean;
    const double other_share = other.count / (count + other.count);
    m2 += other.m2 + delta * delta * count * other_share;
    mean += delta * other_share;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    return *this;
  }

  double count = 0;
  double mean = 0;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  double m2 = 0;  // The sum of squared deviations from the mean.
};

class Metrics final : public KernelReport<MetricStats> {
 public:
  using KernelReport::KernelReport;

  Table Finish() override {
    Table table = {.title = "Hardware counters, per launch",
                   .columns = {{"name", Unit::kKernelName, "Name"},
                               {"metric", Unit::kText, "Metric"},
                               {"count", Unit::kCount, "Count"},
                               {"mean", Unit::kReal, "Mean"},
                               {"min", Unit::kReal},
                               {"max", Unit::kReal},
                               {"stddev", Unit::kReal, "StdDev"}}};
    for (const auto& [key, stats] : sums()) {
      table.rows.push_back(
          {names()[key.first], names()[key.second], Rounded(stats.count),
           stats.mean, stats.min, stats.max,
           stats.count > 1 ? std::sqrt(stats.m2 / (stats.count - 1)) : Cell()});
    }
    absl::c_sort(table.rows, [](const Row& a, const Row& b) {
      return std::tie(a[0], a[1]) < std::tie(b[0], b[1]);
    });
    return table;
  }

 private:
  void OnLaunch(const format::HwCounterSample& launch) override {
    for (const auto& [metric, value] : launch.values) {
      // The statistics of a single value: its count, mean, minimum and maximum.
      sums()[{launch.kernel, metric}] += {1, value, value, value};
    }
  }
};

}  // namespace

const ReportKind kMetrics = {"metrics", "every hardware counter, by kernel",
                             FactoryOf<Metrics>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
