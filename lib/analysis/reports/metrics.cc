// Every hardware counter that was read, by kernel.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

struct Spread {
  void Serialize(auto& archive) { archive(count, mean, least, most, squares); }

  // Sums of squares would lose a small spread of large counts.
  Spread& operator+=(const Spread& other) {
    const double step = other.mean - mean;
    const double part = other.count / (count + other.count);
    squares += other.squares + step * step * count * part;
    mean += step * part;
    count += other.count;
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    return *this;
  }

  double count = 0;
  double mean = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double squares = 0;  // Of the distances from the mean.
};

class Metrics final : public KernelReport<Spread> {
 public:
  using KernelReport::KernelReport;

  Table Finish() override {
    Table table = {.title = "Hardware counters, for each launch",
                   .columns = {{"name", Unit::kKernelName, "Name"},
                               {"metric", Unit::kText, "Metric"},
                               {"count", Unit::kCount, "Count"},
                               {"mean", Unit::kReal, "Mean"},
                               {"min", Unit::kReal},
                               {"max", Unit::kReal},
                               {"stddev", Unit::kReal, "StdDev"}}};
    for (const auto& [key, own] : sums()) {
      table.rows.push_back(
          {names()[key.first], names()[key.second], Rounded(own.count),
           own.mean, own.least, own.most,
           own.count > 1 ? std::sqrt(own.squares / (own.count - 1)) : Cell()});
    }
    absl::c_sort(table.rows, [](const Row& a, const Row& b) {
      return std::tie(a[0], a[1]) < std::tie(b[0], b[1]);
    });
    return table;
  }

 private:
  void OnLaunch(const format::HwCounterSample& launch) override {
    for (const auto& [metric, value] : launch.values) {
      sums()[{launch.kernel, metric}] += {1, value, value, value};
    }
  }
};

}  // namespace

const ReportKind kMetrics = {"metrics", "every hardware counter, by kernel",
                             FactoryOf<Metrics>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
