// What was sampled of each GPU and host.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

using format::Metric;

constexpr char kNothing[] =
    "GPUs are sampled while CUDA is recorded, where there is NVML; or always, "
    "with GPUPROF_TELEMETRY=all.";

struct Statistic {
  format::Metric metric;
  bool highest;  // Or else the mean.
  absl::string_view heading = {};
  bool hide_if_all_zero = false;
};

void AddColumns(absl::Span<const Statistic> figures, Table& table) {
  for (const Statistic& figure : figures) {
    const format::MetricInfo& info = format::InfoOf(figure.metric);
    Unit unit = UnitOf(figure.metric);
    if (unit == Unit::kReal) {
      unit = figure.highest ? Unit::kCount : Unit::kShare;
    }
    const std::map<Unit, const char*> endings = {
        {Unit::kBytes, "_bytes"},
        {Unit::kBytesPerSecond, "_bytes_per_s"},
        {Unit::kWatts, "_w"},
        {Unit::kCelsius, "_c"},
        {Unit::kMegahertz, "_mhz"}};
    table.columns.push_back(
        {absl::StrCat(figure.highest ? "max_" : "mean_", info.key,
                      endings.contains(unit) ? endings.at(unit) : ""),
         unit, figure.heading, figure.hide_if_all_zero});
  }
}

void AddCells(absl::Span<const Statistic> figures, const PhysicalGpuTotals& own,
              Table& table) {
  Row& row = table.rows.back();
  for (const Statistic& figure : figures) {
    const auto value =
        figure.highest ? own.Max(figure.metric) : own.Mean(figure.metric);
    const Unit unit = table.columns[row.size()].unit;
    row.push_back(unit == Unit::kBytes || unit == Unit::kCount ? Rounded(value)
                                                               : Real(value));
  }
}

class SampledReport : public JobReport {
 public:
  explicit SampledReport(ProcessContext& context)
      : JobReport(context), boards_(context.Use<PhysicalGpus>()) {}

 protected:
  [[nodiscard]] const PhysicalGpus& boards() const { return boards_; }

 private:
  const PhysicalGpus& boards_;
};

class TelemetryGpus final : public SampledReport {
 public:
  using SampledReport::SampledReport;

  Table Finish() override {
    constexpr Statistic kFigures[] = {
        {Metric::kUtilization, false, "In use"},
        {Metric::kUtilization, true},
        {Metric::kSmActive, false, "SMs"},
        {Metric::kTensorActive, false, "Tensor"},
        {Metric::kDramActive, false, "DRAM"},
        {Metric::kMemoryUsed, true, "Most memory"},
        {Metric::kPower, false, "Power"},
        {Metric::kPower, true},
        {Metric::kTemperature, true, "Hottest"},
        {Metric::kSmClock, false, "Clock"},
        {Metric::kThrottled, false, "Throttled", true},
        {Metric::kEccCorrected, true},
        {Metric::kEccUncorrected, true, "Bad ECC", true}};
    const std::vector<const PhysicalGpuTotals*> gpus = boards().Gpus();
    Table table = {
        .title = "Telemetry of the GPUs",
        .columns = Join<Column>({GpuColumns(gpus),
                                 {{"model", Unit::kText},
                                  {"rank_list", Unit::kText, "Ranks"},
                                  {"samples", Unit::kCount, "Samples"},
                                  {"xids", Unit::kCount, "Xids", true},
                                  {"lost", Unit::kFlag}}})};
    AddColumns(kFigures, table);
    for (const PhysicalGpuTotals* gpu : gpus) {
      const std::optional<double> lost = gpu->Max(Metric::kLost);
      table.rows.push_back(Join<Cell>(
          {GpuCells(*gpu),
           {TextIfAny(gpu->board.name),
            TextIfAny(format::RankList::TextOf(
                std::vector(gpu->ranks.begin(), gpu->ranks.end()))),
            Rounded(gpu->samples),
            NumberIf(gpu->Of(Metric::kXid) != nullptr, gpu->xids.size()),
            lost ? Cell(*lost > 0) : Cell()}}));
      AddCells(kFigures, *gpu, table);
      if (lost > 0) {
        table.warnings.push_back(gpu->WarningOfLoss());
      }
      std::set<int64_t> codes;
      for (const auto& [time_ns, code] : gpu->xids) codes.insert(code);
      if (!codes.empty()) {
        table.warnings.push_back(absl::StrCat(gpu->Title(), " reported Xid ",
                                              absl::StrJoin(codes, ", ")));
      }
    }
    if (gpus.empty()) table.notes.emplace_back(kNothing);
    return table;
  }
};

class TelemetryHost final : public SampledReport {
 public:
  using SampledReport::SampledReport;

  Table Finish() override {
    constexpr Statistic kFigures[] = {
        {Metric::kCpu, false, "CPU"},
        {Metric::kCpu, true, "At most"},
        {Metric::kIoWait, false, "I/O wait"},
        {Metric::kHostMemoryUsed, true, "Most memory"},
        {Metric::kDiskRead, false, "Disk read"},
        {Metric::kDiskWritten, false, "Written"},
        {Metric::kNetworkReceived, false, "Network in"},
        {Metric::kNetworkSent, false, "Out"}};
    Table table = {.title = "Telemetry of the hosts",
                   .columns = {{"host", Unit::kText, "Host"},
                               {"samples", Unit::kCount, "Samples"}}};
    AddColumns(kFigures, table);
    for (const auto& [key, own] : boards().totals()) {
      if (!key.second.empty()) continue;
      table.rows.push_back({own.host, Rounded(own.samples)});
      AddCells(kFigures, own, table);
    }
    return table;
  }
};

class TelemetryMetrics final : public SampledReport {
 public:
  using SampledReport::SampledReport;

  Table Finish() override {
    std::vector<const PhysicalGpuTotals*> all = boards().Gpus();
    for (const auto& [key, own] : boards().totals()) {
      if (key.second.empty()) all.push_back(&own);
    }
    Table table = {
        .title = "All that was sampled",
        .columns = Join<Column>({GpuColumns(boards().Gpus()),
                                 {{"metric", Unit::kName, "Metric"},
                                  {"samples", Unit::kCount, "Samples"},
                                  {"min", Unit::kReal, "Min"},
                                  {"mean", Unit::kReal, "Mean"},
                                  {"max", Unit::kReal, "Max"},
                                  {"unit", Unit::kText, "Unit"}}})};
    for (const PhysicalGpuTotals* own : all) {
      for (const auto& [key, figures] : own->figures) {
        const auto [metric, link] = key;
        // These have reports of their own, and no mean.
        if (link != format::kNoId || metric == Metric::kEnergy ||
            metric == Metric::kXid) {
          continue;
        }
        const format::MetricInfo& info = format::InfoOf(metric);
        table.rows.push_back({own->host, IdIfAny(own->board.index),
                              TextIfAny(own->board.uuid), std::string(info.key),
                              Rounded(figures.count), figures.min,
                              Real(own->Mean(metric)), figures.max,
                              std::string(info.unit_name())});
      }
    }
    if (all.empty()) table.notes.emplace_back(kNothing);
    return table;
  }
};

}  // namespace

const ReportKind kTelemetry = {
    "telemetry",
    "each GPU's use, power, heat and errors, as its driver saw them",
    FactoryOf<TelemetryGpus>(),
    /*by_default=*/true,
    {"telemetry-host"}};
const ReportKind kTelemetryHost = {
    "telemetry-host", "each host's processors, memory, disks and network",
    FactoryOf<TelemetryHost>()};
const ReportKind kTelemetryMetrics = {
    "telemetry-metrics", "the range of all that was sampled",
    FactoryOf<TelemetryMetrics>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
