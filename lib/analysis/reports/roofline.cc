// Each kernel's floating-point rate, against what its traffic allows.
#include <algorithm>

#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

struct RoofSums {
  void Serialize(auto& archive) {
    archive(flops, bytes, rate, bytes_per_flop, peak_rate, peak_bytes);
  }

  RoofSums& operator+=(const RoofSums& other) {
    for (WeightedMean RoofSums::*mean :
         {&RoofSums::flops, &RoofSums::bytes, &RoofSums::rate,
          &RoofSums::bytes_per_flop, &RoofSums::peak_rate,
          &RoofSums::peak_bytes}) {
      this->*mean += other.*mean;
    }
    return *this;
  }

  WeightedMean flops;
  WeightedMean bytes;
  WeightedMean rate;
  WeightedMean bytes_per_flop;  // This way up, since bytes may be zero.
  WeightedMean peak_rate;
  WeightedMean peak_bytes;
};

// Which roof is the lower, and the share of it that was reached.
Row RoofOf(const RoofSums& own) {
  const Figure rate = own.rate.value();
  const Figure peak_rate = own.peak_rate.value();
  const Figure peak_bytes = own.peak_bytes.value();
  const Figure bytes_per_flop = own.bytes_per_flop.value();
  if (!rate || !peak_rate || !peak_bytes || !bytes_per_flop) return Row(2);
  const bool by_bandwidth = *peak_rate * *bytes_per_flop > *peak_bytes;
  return {std::string(by_bandwidth ? "bandwidth" : "compute"),
          by_bandwidth ? Ratio(*rate * *bytes_per_flop, *peak_bytes)
                       : Ratio(*rate, *peak_rate)};
}

class Roofline final : public KernelReport<RoofSums> {
 public:
  using KernelReport::KernelReport;

  Table Finish() override {
    Table table = {
        .title = "Roofline",
        .columns = {{"roof", Unit::kText, "Roof"},
                    {"roof_share", Unit::kShare, "Reached"},
                    {"precision", Unit::kText, "Kind"},
                    {"count", Unit::kCount, "Count"},
                    {"flops", Unit::kCount, "FLOPs"},
                    {"bytes", Unit::kBytes},
                    {"flops_per_byte", Unit::kReal, "A byte"},
                    {"flops_per_s", Unit::kFlopsPerSecond, "Rate"},
                    {"peak_flops_per_s", Unit::kFlopsPerSecond},
                    {"peak_bytes_per_s", Unit::kBytesPerSecond},
                    {"name", Unit::kKernelName, "Name"}},
        .notes = {"The tensor cores' operations are not counted. Bytes are "
                  "those of DRAM."}};
    for (const auto& [key, own] : sums()) {
      if (own.flops.sum <= 0) continue;
      table.rows.push_back(
          Join<Cell>({RoofOf(own),
                      {names()[key.second], Rounded(own.flops.weight),
                       Rounded(own.flops.sum),
                       own.bytes.value() ? Rounded(own.bytes.sum) : Cell(),
                       Ratio(1, own.bytes_per_flop.value().value_or(0)),
                       Real(own.rate.value()), Real(own.peak_rate.value()),
                       Real(own.peak_bytes.value()), names()[key.first]}}));
    }
    table.SortBy("flops");
    return table;
  }

 private:
  void OnLaunch(const format::HwCounterSample& launch) override {
    const LaunchCounters counters(launch, names());
    const Figure seconds = counters.Seconds();
    const Figure bytes = counters.DramBytes();
    for (const auto& precision : format::metric::kPrecisions) {
      const Figure flops = counters.Flops(precision);
      if (!flops) continue;
      RoofSums& own =
          sums()[{launch.kernel, context().names().Intern(precision.name)}];
      own.flops.Add(flops);
      own.bytes.Add(bytes);
      own.rate.AddRatio(flops, seconds);
      if (bytes) own.bytes_per_flop += {*bytes, *flops};
      own.peak_rate.Add(counters.PeakFlopsPerSecond(precision), seconds);
      own.peak_bytes.Add(counters.PeakBytesPerSecond(), seconds);
    }
  }
};

}  // namespace

const ReportKind kRoofline = {
    "roofline", "each kernel's FLOP/s, against what its traffic allows",
    FactoryOf<Roofline>()};

}  // namespace gpuprof::analysis
