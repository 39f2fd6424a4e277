// The report `limits`: whether compute, memory bandwidth or latency limits each
// kernel. A row is one kernel, with its hardware counters averaged over the
// measured launches, weighted by their durations.
#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

// Returns the column `limit`. The arguments are the compute and memory
// throughput as shares of their peaks. The thresholds are those of Nsight
// Compute's Speed Of Light rule.
Cell Classify(MetricValue compute, MetricValue memory) {
  constexpr double kUnderused = 0.6;
  constexpr double kSaturated = 0.8;
  constexpr double kClose = 0.1;
  if (!compute || !memory) return {};
  const double highest = std::max(*compute, *memory);
  if (highest < kUnderused) return std::string("latency");
  if (highest < kSaturated && std::abs(*compute - *memory) < kClose) {
    return std::string("balanced");
  }
  return std::string(*compute > *memory ? "compute" : "bandwidth");
}

// The hardware counters of one kernel, over all its measured launches. A
// MetricValue is an optional number, which is empty if the counter was not
// collected.
struct LimitSums {
  void Serialize(auto& archive) { archive(launches, means); }

  enum Mean : uint8_t {  // Indexes `means`.
    kNs,
    kCompute,
    kMemory,
    kOccupancy,
    kWaves,
    kBandwidth,
    kPeakBandwidth,
    kMeans
  };

  LimitSums& operator+=(const LimitSums& other) {
    launches += other.launches;
    for (size_t i = 0; i < kMeans; ++i) means[i] += other.means[i];
    return *this;
  }
  MetricValue operator[](Mean mean) const { return means[mean].value(); }

  int64_t launches = 0;
  std::array<WeightedMean, kMeans> means;
};

class Limits final : public KernelReport<LimitSums> {
 public:
  using KernelReport::KernelReport;

  Table Finish() override {
    using enum LimitSums::Mean;
    Table table = {
        .title = "What limits each kernel, from hardware counters",
        .columns = {{"limit", Unit::kText, "Limit"},
                    {"count", Unit::kCount, "Count"},
                    {"total_ns", Unit::kNs, "Time"},
                    {"compute_share", Unit::kShare, "Compute"},
                    {"memory_share", Unit::kShare, "Memory"},
                    {"achieved_occupancy", Unit::kShare, "Occupancy"},
                    {"waves", Unit::kRounded, "Waves"},
                    {"bytes_per_s", Unit::kBytesPerSecond, "DRAM"},
                    {"peak_bytes_per_s", Unit::kBytesPerSecond, "DRAM peak"},
                    {"name", Unit::kKernelName, "Name"}}};
    // Whether any kernel has both counters that Classify() needs.
    bool has_limit = false;
    for (const auto& [key, kernel] : sums()) {
      // Skip a kernel for which only unrelated counters were collected.
      if (!kernel[kCompute] && !kernel[kMemory] && !kernel[kOccupancy] &&
          !kernel[kBandwidth]) {
        continue;
      }
      table.rows.push_back(
          {Classify(kernel[kCompute], kernel[kMemory]), kernel.launches,
           kernel[kNs] ? Rounded(kernel.means[kNs].sum) : Cell(),
           Real(kernel[kCompute]), Real(kernel[kMemory]),
           Real(kernel[kOccupancy]), Real(kernel[kWaves]),
           Real(kernel[kBandwidth]), Real(kernel[kPeakBandwidth]),
           names()[key.first]});
      has_limit |= table.rows.back()[0] != Cell();
    }
    table.SortBy("total_ns");
    table.notes = {has_limit
                       ? "Compute and Memory are the busiest unit's share of "
                         "its peak. Both under 60% means latency-bound."
                       : "To find the limit, use --metrics limits --replay."};
    return table;
  }

 private:
  void OnLaunch(const format::HwCounterSample& launch) override {
    using enum LimitSums::Mean;
    namespace metric = format::metric;
    const LaunchCounters counters(launch, names());
    LimitSums& kernel = sums()[{launch.kernel}];
    const MetricValue seconds = counters.Seconds();
    // A launch without a measured duration counts as 1 ns long.
    const double weight = seconds.value_or(1e-9);
    ++kernel.launches;
    // The duration alone is added with the default weight of 1, so that its
    // WeightedMean::sum is the kernel's total time.
    kernel.means[kNs].Add(counters[metric::kDuration]);
    kernel.means[kCompute].Add(counters.Share(metric::kCompute), weight);
    kernel.means[kMemory].Add(counters.Share(metric::kMemory), weight);
    kernel.means[kOccupancy].Add(counters.Share(metric::kOccupancy), weight);
    kernel.means[kWaves].Add(counters[metric::kWaves], weight);
    kernel.means[kBandwidth].AddRatio(counters.DramBytes(), seconds);
    kernel.means[kPeakBandwidth].Add(counters.PeakBytesPerSecond(), weight);
  }
};

}  // namespace

const ReportKind kLimits = {
    "limits", "whether compute, bandwidth or latency limits each kernel",
    FactoryOf<Limits>()};

}  // namespace gpuprof::analysis
