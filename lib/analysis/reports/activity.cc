// The report `activity`: how busy each GPU's SMs, tensor cores and DRAM were
// over time. A row is one time bin of one GPU in one process. Each value is the
// time-weighted mean of the hardware counter samples of --sample-gpu, as a
// share of the peak. The terminal draws the rows as charts.
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/totals/launch_counters.h"
#include "analysis/util/format_units.h"
#include "analysis/util/time_bins.h"

namespace gpuprof::analysis {
namespace {

class GpuActivity final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnHwCounterSample(const format::HwCounterSample& sample) override {
    namespace metric = format::metric;
    // Skip a sample that names a kernel. It comes from --metrics and measures
    // one launch, not an interval of time.
    if (sample.kernel != format::kNoId || !WantsTime(sample.span.start_ns) ||
        !WantsDevice(sample.device)) {
      return;
    }
    const LaunchCounters counters(sample, names());
    const MetricValue read = counters.Share(metric::kDramReadPercent);
    const MetricValue written = counters.Share(metric::kDramWritePercent);
    const std::array<MetricValue, kUnits> shares = {
        counters.Share(metric::kSmActive),
        counters.Share(metric::kTensorActive),
        read && written ? MetricValue(*read + *written) : std::nullopt};
    const int64_t from_ns = sample.span.start_ns - process().start_ns;
    const auto add = [&shares](Bin& bin, int64_t ns) {
      const auto weight = static_cast<double>(ns);
      for (size_t i = 0; i < kUnits; ++i) bin.units[i].Add(shares[i], weight);
    };
    gpus_.try_emplace(sample.device, filter().bin_ns)
        .first->second.Spread(from_ns, from_ns + sample.span.duration_ns, add);
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [device, bins] : gpus_) {
      WarnIfWidened(bins.width_ns());
      AddGpu(device, bins);
    }
  }

  Table Finish() override {
    return TakeTable("GPU activity over time; a full block is 100% of peak",
                     {{"device", Unit::kId},
                      {"start_ns", Unit::kNs},
                      {"end_ns", Unit::kNs},
                      {"sm_active", Unit::kShare},
                      {"tensor_active", Unit::kShare},
                      {"dram_active", Unit::kShare}});
  }

 private:
  static constexpr size_t kUnits = 3;  // SMs, tensor cores and DRAM.
  // One time bin. For the SMs, tensor cores and DRAM, the mean of the samples,
  // weighted by how long each overlaps the bin.
  struct Bin {
    Bin& operator+=(const Bin& other) {
      for (size_t i = 0; i < kUnits; ++i) units[i] += other.units[i];
      return *this;
    }

    std::array<WeightedMean, kUnits> units;
  };

  // Adds the rows and charts of one GPU.
  void AddGpu(uint32_t device, const TimeBins<Bin>& bins) {
    std::array<Chart, kUnits> charts = {
        {{NameOfGpu(process(), device) + ": SMs"},
         {"  tensor cores"},
         {"  DRAM"}}};
    Bin total;
    for (size_t bin = 0; bin < bins.values().size(); ++bin) {
      total += bins.values()[bin];
      Row row = {IdIfAny(device), bins.start_ns(bin), bins.start_ns(bin + 1)};
      for (size_t i = 0; i < kUnits; ++i) {
        row.push_back(Real(bins.values()[bin].units[i].value()));
        charts[i].heights.push_back(row.back());
      }
      AddRow(row);
    }
    for (size_t i = 0; i < kUnits; ++i) {
      charts[i].caption = Readable(Real(total.units[i].value()), Unit::kShare);
    }
    absl::StrAppend(&charts[0].caption, "; ", Time(bins.width_ns()),
                    " per block, from ", Time(bins.start_ns(0)));
    for (const Chart& chart : charts) AddChart(process(), chart);
  }

  std::map<uint32_t, TimeBins<Bin>> gpus_;
};

}  // namespace

const ReportKind kActivity = {"activity",
                              "SM, tensor core and DRAM activity over time",
                              FactoryOf<GpuActivity>()};

}  // namespace gpuprof::analysis
