// The report `roofline`: each kernel's FLOP/s against the roofline model, in
// which attainable FLOP/s = min(peak FLOP/s, arithmetic intensity x peak DRAM
// bandwidth). A row is one kernel and precision, from its hardware counters.

#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

// The hardware counters of one kernel and precision, over all measured
// launches.
struct RooflineSums {
  void Serialize(auto& archive) {
    archive(flops, bytes, flop_rate, bytes_per_flop, peak_flop_rate,
            peak_bandwidth);
  }

  RooflineSums& operator+=(const RooflineSums& other) {
    flops += other.flops;
    bytes += other.bytes;
    flop_rate += other.flop_rate;
    bytes_per_flop += other.bytes_per_flop;
    peak_flop_rate += other.peak_flop_rate;
    peak_bandwidth += other.peak_bandwidth;
    return *this;
  }

  WeightedMean flops;      // `sum` is the total, and `weight` the launch count.
  WeightedMean bytes;      // DRAM bytes.
  WeightedMean flop_rate;  // FLOP/s.
  // The inverse of the arithmetic intensity, because the bytes may be zero and
  // cannot be the divisor.
  WeightedMean bytes_per_flop;
  WeightedMean peak_flop_rate;
  WeightedMean peak_bandwidth;  // Bytes per second.
};

// Returns which roof is lower at the kernel's arithmetic intensity, and the
// share of that roof that the kernel reached.
Row RoofCells(const RooflineSums& stats) {
  const MetricValue flop_rate = stats.flop_rate.value();
  const MetricValue peak_flop_rate = stats.peak_flop_rate.value();
  const MetricValue peak_bandwidth = stats.peak_bandwidth.value();
  const MetricValue bytes_per_flop = stats.bytes_per_flop.value();
  if (!flop_rate || !peak_flop_rate || !peak_bandwidth || !bytes_per_flop) {
    return Row(2);
  }
  // A kernel is memory-bound if intensity x peak bandwidth < peak FLOP/s. The
  // share of the bandwidth roof equals achieved bandwidth / peak bandwidth.
  const bool is_memory_bound =
      *peak_flop_rate * *bytes_per_flop > *peak_bandwidth;
  return {std::string(is_memory_bound ? "bandwidth" : "compute"),
          is_memory_bound ? Ratio(*flop_rate * *bytes_per_flop, *peak_bandwidth)
                          : Ratio(*flop_rate, *peak_flop_rate)};
}

class Roofline final : public KernelReport<RooflineSums> {
 public:
  using KernelReport::KernelReport;

  Table Finish() override {
    Table table = {
        .title = "Roofline",
        .columns = {{"roof", Unit::kText, "Roof"},
                    {"roof_share", Unit::kShare, "Reached"},
                    {"precision", Unit::kText, "Type"},
                    {"count", Unit::kCount, "Count"},
                    {"flops", Unit::kCount, "FLOPs"},
                    {"bytes", Unit::kBytes},
                    {"flops_per_byte", Unit::kReal, "FLOP/B"},
                    {"flops_per_s", Unit::kFlopsPerSecond, "Rate"},
                    {"peak_flops_per_s", Unit::kFlopsPerSecond},
                    {"peak_bytes_per_s", Unit::kBytesPerSecond},
                    {"name", Unit::kKernelName, "Name"}},
        .notes = {
            "Tensor core operations are not counted. Bytes are DRAM traffic."}};
    for (const auto& [key, stats] : sums()) {
      if (stats.flops.sum <= 0) continue;
      table.rows.push_back(Join<Cell>(
          {RoofCells(stats),
           {names()[key.second], Rounded(stats.flops.weight),
            Rounded(stats.flops.sum),
            stats.bytes.value() ? Rounded(stats.bytes.sum) : Cell(),
            Ratio(1, stats.bytes_per_flop.value().value_or(0)),
            Real(stats.flop_rate.value()), Real(stats.peak_flop_rate.value()),
            Real(stats.peak_bandwidth.value()), names()[key.first]}}));
    }
    table.SortBy("flops");
    return table;
  }

 private:
  void OnLaunch(const format::HwCounterSample& launch) override {
    const LaunchCounters counters(launch, names());
    const MetricValue seconds = counters.Seconds();
    const MetricValue bytes = counters.DramBytes();
    for (const auto& precision : format::metric::kPrecisions) {
      const MetricValue flops = counters.Flops(precision);
      if (!flops) continue;
      RooflineSums& stats =
          sums()[{launch.kernel, context().names().Intern(precision.name)}];
      stats.flops.Add(flops);
      stats.bytes.Add(bytes);
      stats.flop_rate.AddRatio(flops, seconds);
      // As {sum, weight}, so that the mean is total bytes / total FLOPs.
      if (bytes) stats.bytes_per_flop += {*bytes, *flops};
      stats.peak_flop_rate.Add(counters.PeakFlopsPerSecond(precision), seconds);
      stats.peak_bandwidth.Add(counters.PeakBytesPerSecond(), seconds);
    }
  }
};

}  // namespace

const ReportKind kRoofline = {"roofline",
                              "each kernel's FLOP/s, against its roofline",
                              FactoryOf<Roofline>()};

}  // namespace gpuprof::analysis
