// How busy each GPU's SMs, tensor cores and memory were, over time.
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/totals/launch_counters.h"
#include "analysis/util/format_units.h"
#include "analysis/util/time_bins.h"

namespace gpuprof::analysis {
namespace {

class UnitActivity final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnHwCounterSample(const format::HwCounterSample& sample) override {
    namespace metric = format::metric;
    if (sample.kernel != format::kNoId || !WantsTime(sample.span.start_ns) ||
        !WantsDevice(sample.device)) {
      return;
    }
    const LaunchCounters counters(sample, names());
    const Figure read = counters.Share(metric::kDramReading);
    const Figure written = counters.Share(metric::kDramWriting);
    const std::array<Figure, kUnits> shares = {
        counters.Share(metric::kSmActive),
        counters.Share(metric::kTensorActive),
        read && written ? Figure(*read + *written) : std::nullopt};
    const int64_t from_ns = sample.span.start_ns - process().start_ns;
    gpus_.try_emplace(sample.device, filter().bin_ns)
        .first->second.Spread(from_ns, from_ns + sample.span.duration_ns,
                              [&shares](Bin& bin, int64_t ns) {
                                for (size_t i = 0; i < kUnits; ++i) {
                                  bin.units[i].Add(shares[i],
                                                   static_cast<double>(ns));
                                }
                              });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [device, bins] : gpus_) {
      WarnIfWidened(bins.width_ns());
      Add(device, bins);
    }
  }

  Table Finish() override {
    return TakeTable("The GPUs' units over time; a full block is their peak",
                     {{"device", Unit::kId},
                      {"start_ns", Unit::kNs},
                      {"end_ns", Unit::kNs},
                      {"sm_active", Unit::kShare},
                      {"tensor_active", Unit::kShare},
                      {"dram_active", Unit::kShare}});
  }

 private:
  static constexpr size_t kUnits = 3;
  struct Bin {
    Bin& operator+=(const Bin& other) {
      for (size_t i = 0; i < kUnits; ++i) units[i] += other.units[i];
      return *this;
    }

    std::array<WeightedMean, kUnits> units;
  };

  void Add(uint32_t device, const TimeBins<Bin>& bins) {
    std::array<Chart, kUnits> charts = {
        {{NameOfGpu(process(), device) + ": SMs"},
         {"  tensor cores"},
         {"  DRAM"}}};
    Bin all;
    for (size_t bin = 0; bin < bins.values().size(); ++bin) {
      all += bins.values()[bin];
      Row row = {IdIfAny(device), bins.start_ns(bin), bins.start_ns(bin + 1)};
      for (size_t i = 0; i < kUnits; ++i) {
        row.push_back(Real(bins.values()[bin].units[i].value()));
        charts[i].heights.push_back(row.back());
      }
      AddRow(row);
    }
    for (size_t i = 0; i < kUnits; ++i) {
      charts[i].caption = Readable(Real(all.units[i].value()), Unit::kShare);
    }
    absl::StrAppend(&charts[0].caption, "; ", Time(bins.width_ns()),
                    " each, from ", Time(bins.start_ns(0)));
    for (const Chart& chart : charts) AddChart(process(), chart);
  }

  std::map<uint32_t, TimeBins<Bin>> gpus_;
};

}  // namespace

const ReportKind kActivity = {
    "activity", "how busy the SMs, tensor cores and memory were, drawn",
    FactoryOf<UnitActivity>()};

}  // namespace gpuprof::analysis
