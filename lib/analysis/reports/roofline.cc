// The report `roofline`: each kernel's FLOP/s against the roofline model, in
// which attainable FLOP/s = min(peak FLOP/s, arithmetic intensity x peak DRAM
// bandwidth). A row is one kernel and precision, from its hardware counters, or
// one scope and precision, from the work that it declares and its GPU time, or
// one PyTorch operator and set of shapes.

#include "absl/strings/str_cat.h"
#include "analysis/framework/kernel_report.h"
#include "analysis/reports/all.h"
#include "analysis/totals/peak_rates.h"
#include "analysis/trackers/annotated_scopes.h"
#include "analysis/trackers/products.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

// The hardware counters of one kernel and precision, over all measured
// launches.
struct RooflineSums {
  void Serialize(auto& archive) {
    archive(flops, bytes, flop_rate, bytes_per_flop, peak_flop_rate,
            peak_bandwidth);
  }

  // Adds one launch, or one execution of a scope.
  void Add(double more_flops, MetricValue more_bytes, MetricValue seconds,
           MetricValue peak_flops_per_s, MetricValue peak_bytes_per_s) {
    flops.Add(more_flops);
    bytes.Add(more_bytes);
    flop_rate.AddRatio(more_flops, seconds);
    // As {sum, weight}, so that the mean is total bytes / total FLOPs.
    if (more_bytes) bytes_per_flop += {*more_bytes, more_flops};
    peak_flop_rate.Add(peak_flops_per_s, seconds);
    peak_bandwidth.Add(peak_bytes_per_s, seconds);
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
  explicit Roofline(ProcessContext& context) : KernelReport(context) {
    context.Use<AnnotatedScopes>().Subscribe(
        [this](const AnnotatedScope& scope) { AddDeclared(scope); });
    context.Use<Products>().Subscribe(
        [this](const ProductCall& call) { AddProduct(call); });
  }

  Table Finish() override {
    Table table = {.title = "Roofline",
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
                               {"name", Unit::kKernelName, "Name"},
                               {"declared", Unit::kFlag}}};
    bool has_declared = false;
    bool has_measured = false;
    bool has_operators = false;
    for (const auto& [key, stats] : sums()) {
      if (stats.flops.sum <= 0) continue;
      const bool is_declared = names().DomainOf(key.second) == kDeclaredDomain;
      const bool is_operator = names().IsOperator(key.second);
      has_declared |= is_declared;
      has_operators |= is_operator;
      has_measured |= !is_declared && !is_operator;
      table.rows.push_back(Join<Cell>(
          {RoofCells(stats),
           {names()[key.second], Rounded(stats.flops.weight),
            Rounded(stats.flops.sum),
            stats.bytes.value() ? Rounded(stats.bytes.sum) : Cell(),
            Ratio(1, stats.bytes_per_flop.value().value_or(0)),
            Real(stats.flop_rate.value()), Real(stats.peak_flop_rate.value()),
            Real(stats.peak_bandwidth.value()), names()[key.first],
            is_declared}}));
    }
    if (has_operators) {
      table.notes.emplace_back(
          "An operator's FLOPs and bytes follow from its shapes. Its roofs are "
          "those of DRAM and of the tensor cores.");
      table.is_redundant = !has_measured && !has_declared;  // See `flops`.
    }
    if (has_measured || (!has_declared && !has_operators)) {
      table.notes.emplace_back(
          "Tensor core operations are not counted. Bytes are DRAM traffic.");
    }
    if (has_declared) {
      if (has_measured) table.SetHeading("declared", "Declared");
      table.notes.emplace_back(
          "A scope's FLOPs and bytes are those that it declares. The roofs are "
          "those of DRAM and of the SMs, "
          "which caches and tensor cores can exceed.");
    }
    table.SortBy("flops");
    return table;
  }

 private:
  // The domain of the precision's name in the key of a scope's row.
  static constexpr char kDeclaredDomain[] = "declared work";

  void AddDeclared(const AnnotatedScope& scope) {
    if (!scope.has_ended || scope.gpu.ns == 0 || !WantsTime(scope.begin_ns)) {
      return;
    }
    const double seconds = static_cast<double>(scope.gpu.ns) / 1e9;
    const MetricValue bytes = scope.work[format::kBytes];
    const format::Device* device = context().DeviceOf(scope.gpu.device);
    for (const auto& [kind, precision] : {std::pair(format::kFlops, "unknown"),
                                          {format::kFp32Flops, "fp32"},
                                          {format::kFp64Flops, "fp64"}}) {
      const MetricValue flops = scope.work[kind];
      if (!flops) continue;
      sums()[{scope.name,
              context().names().InternInDomain(kDeclaredDomain, precision)}]
          .Add(*flops, bytes, seconds,
               device == nullptr ? std::nullopt
                                 : PeakFlopsPerSecond(*device, kind),
               device == nullptr ? std::nullopt : PeakBytesPerSecond(*device));
    }
  }

  // The precision's name is in the domain of operators.
  void AddProduct(const ProductCall& call) {
    if (call.gpu_ns == 0) return;
    const ShapedProduct& product = *call.product;
    const auto [row, added] =
        product_rows_.try_emplace({&product, call.precision});
    if (added) {
      reader::NameTable& table = context().names();
      row->second = &sums()[{table.Intern(absl::StrCat(table[product.op], " ",
                                                       table[product.shapes])),
                             table.InternInDomain(format::kOperatorDomain,
                                                  NameOf(call.precision))}];
    }
    row->second->Add(product.needed_flops(), product.bytes,
                     static_cast<double>(call.gpu_ns) / 1e9,
                     call.peaks->flops_per_s(call.precision),
                     call.peaks->bytes_per_s());
  }

  void OnLaunch(const format::HwCounterSample& launch) override {
    const LaunchCounters counters(launch, names());
    const MetricValue seconds = counters.Seconds();
    const MetricValue bytes = counters.DramBytes();
    for (const auto& precision : format::metric::kPrecisions) {
      const MetricValue flops = counters.Flops(precision);
      if (!flops) continue;
      sums()[{launch.kernel, context().names().Intern(precision.name)}].Add(
          *flops, bytes, seconds, counters.PeakFlopsPerSecond(precision),
          counters.PeakBytesPerSecond());
    }
  }

  std::map<std::pair<const ShapedProduct*, Precision>, RooflineSums*>
      product_rows_;
};

}  // namespace

const ReportKind kRoofline = {
    "roofline", "the FLOP/s of kernels and scopes, against their roofline",
    FactoryOf<Roofline>()};

}  // namespace gpuprof::analysis
