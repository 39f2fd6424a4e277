// Whether compute, bandwidth or latency limits each kernel.
#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

// The thresholds are those of Nsight Compute's rule.
Cell LimitOf(Figure compute, Figure memory) {
  constexpr double kUnderused = 0.6;
  constexpr double kSaturated = 0.8;
  constexpr double kClose = 0.1;
  if (!compute || !memory) return {};
  const double most = std::max(*compute, *memory);
  if (most < kUnderused) return std::string("latency");
  if (most < kSaturated && std::abs(*compute - *memory) < kClose) {
    return std::string("balanced");
  }
  return std::string(*compute > *memory ? "compute" : "bandwidth");
}

struct LimitSums {
  void Serialize(auto& archive) { archive(launches, means); }

  enum Mean : uint8_t {
    kNs,
    kCompute,
    kMemory,
    kOccupancy,
    kWaves,
    kRate,
    kPeakRate,
    kMeans
  };

  LimitSums& operator+=(const LimitSums& other) {
    launches += other.launches;
    for (size_t i = 0; i < kMeans; ++i) means[i] += other.means[i];
    return *this;
  }
  Figure operator[](Mean mean) const { return means[mean].value(); }

  int64_t launches = 0;
  std::array<WeightedMean, kMeans> means;
};

class Limits final : public KernelReport<LimitSums> {
 public:
  using KernelReport::KernelReport;

  Table Finish() override {
    using enum LimitSums::Mean;
    Table table = {
        .title = "What limits each kernel, by its hardware counters",
        .columns = {{"limit", Unit::kText, "Limit"},
                    {"count", Unit::kCount, "Count"},
                    {"total_ns", Unit::kNs, "Time"},
                    {"compute_share", Unit::kShare, "Compute"},
                    {"memory_share", Unit::kShare, "Memory"},
                    {"achieved_occupancy", Unit::kShare, "Occupancy"},
                    {"waves", Unit::kRounded, "Waves"},
                    {"bytes_per_s", Unit::kBytesPerSecond, "DRAM"},
                    {"peak_bytes_per_s", Unit::kBytesPerSecond, "Its peak"},
                    {"name", Unit::kKernelName, "Name"}}};
    bool any_limit = false;
    for (const auto& [key, own] : sums()) {
      if (!own[kCompute] && !own[kMemory] && !own[kOccupancy] && !own[kRate]) {
        continue;
      }
      table.rows.push_back(
          {LimitOf(own[kCompute], own[kMemory]), own.launches,
           own[kNs] ? Rounded(own.means[kNs].sum) : Cell(), Real(own[kCompute]),
           Real(own[kMemory]), Real(own[kOccupancy]), Real(own[kWaves]),
           Real(own[kRate]), Real(own[kPeakRate]), names()[key.first]});
      any_limit |= table.rows.back()[0] != Cell();
    }
    table.SortBy("total_ns");
    table.notes = {
        any_limit ? "Compute and memory are the busiest unit's share of its "
                    "peak. With both under 60%, latency limits."
                  : "The verdict needs --metrics limits --replay."};
    return table;
  }

 private:
  void OnLaunch(const format::HwCounterSample& launch) override {
    using enum LimitSums::Mean;
    namespace metric = format::metric;
    const LaunchCounters counters(launch, names());
    LimitSums& own = sums()[{launch.kernel}];
    const Figure seconds = counters.Seconds();
    const double weight = seconds.value_or(1e-9);
    ++own.launches;
    own.means[kNs].Add(counters[metric::kDuration]);
    own.means[kCompute].Add(counters.Share(metric::kCompute), weight);
    own.means[kMemory].Add(counters.Share(metric::kMemory), weight);
    own.means[kOccupancy].Add(counters.Share(metric::kOccupancy), weight);
    own.means[kWaves].Add(counters[metric::kWaves], weight);
    own.means[kRate].AddRatio(counters.DramBytes(), seconds);
    own.means[kPeakRate].Add(counters.PeakBytesPerSecond(), weight);
  }
};

}  // namespace

const ReportKind kLimits = {
    "limits", "whether compute, bandwidth or latency limits each kernel",
    FactoryOf<Limits>()};

}  // namespace gpuprof::analysis
