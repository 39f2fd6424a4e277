// The reports on telemetry, the periodic samples of GPU and host state such as
// power and utilization. PhysicalGpus aggregates them, in one PhysicalGpuTotals
// for each GPU and also for each host. A row of `telemetry` is one physical GPU
// and a row of `telemetry-host` one host, with the means and maxima of the main
// metrics. A row of `telemetry-metrics` is one metric of a GPU or host, with
// its minimum, mean and maximum.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

using format::Metric;

constexpr char kHowToRecord[] =
    "Telemetry needs NVML. GPUs are sampled while CUDA is recorded, or always "
    "with GPUPROF_TELEMETRY=all.";

// A column with the mean or the maximum of one metric.
struct MetricColumn {
  format::Metric metric;
  bool is_max;                     // False for the mean.
  absl::string_view heading = {};  // Empty to hide the column in the terminal.
  bool hide_if_all_zero = false;
};

// Appends the columns, with keys such as "mean_power_w".
void AddColumns(absl::Span<const MetricColumn> columns, Table& table) {
  for (const MetricColumn& column : columns) {
    const format::MetricInfo& info = format::InfoOf(column.metric);
    Unit unit = UnitOf(column.metric);
    // UnitOf() gives kReal for counts and flags. The maximum of an error count
    // is a count, and the mean of a flag is a share.
    if (unit == Unit::kReal) {
      unit = column.is_max ? Unit::kCount : Unit::kShare;
    }
    const std::map<Unit, const char*> suffixes = {
        {Unit::kBytes, "_bytes"},
        {Unit::kBytesPerSecond, "_bytes_per_s"},
        {Unit::kWatts, "_w"},
        {Unit::kCelsius, "_c"},
        {Unit::kMegahertz, "_mhz"}};
    table.columns.push_back(
        {absl::StrCat(column.is_max ? "max_" : "mean_", info.key,
                      suffixes.contains(unit) ? suffixes.at(unit) : ""),
         unit, std::string(column.heading), column.hide_if_all_zero});
  }
}

// Appends the cells of `columns` to the table's last row.
void AddCells(absl::Span<const MetricColumn> columns,
              const PhysicalGpuTotals& totals, Table& table) {
  Row& row = table.rows.back();
  for (const MetricColumn& column : columns) {
    const auto value =
        column.is_max ? totals.Max(column.metric) : totals.Mean(column.metric);
    const Unit unit = table.columns[row.size()].unit;
    row.push_back(unit == Unit::kBytes || unit == Unit::kCount ? Rounded(value)
                                                               : Real(value));
  }
}

// The base class of the three reports.
class TelemetryReport : public JobReport {
 public:
  explicit TelemetryReport(ProcessContext& context)
      : JobReport(context), telemetry_(context.Use<PhysicalGpus>()) {}

 protected:
  [[nodiscard]] const PhysicalGpus& telemetry() const { return telemetry_; }

 private:
  const PhysicalGpus& telemetry_;
};

class TelemetryGpus final : public TelemetryReport {
 public:
  using TelemetryReport::TelemetryReport;

  Table Finish() override {
    constexpr MetricColumn kColumns[] = {
        {Metric::kUtilization, false, "Utilization"},
        {Metric::kUtilization, true},
        {Metric::kSmActive, false, "SMs"},
        {Metric::kTensorActive, false, "Tensor"},
        {Metric::kDramActive, false, "DRAM"},
        {Metric::kMemoryUsed, true, "Max memory"},
        {Metric::kPower, false, "Power"},
        {Metric::kPower, true},
        {Metric::kTemperature, true, "Max temp"},
        {Metric::kSmClock, false, "SM clock"},
        {Metric::kThrottled, false, "Throttled", true},
        {Metric::kEccCorrected, true},
        {Metric::kEccUncorrected, true, "Uncorr. ECC", true}};
    const std::vector<const PhysicalGpuTotals*> gpus = telemetry().Gpus();
    Table table = {
        .title = "GPU telemetry",
        .columns = Join<Column>({GpuColumns(gpus),
                                 {{"model", Unit::kText},
                                  {"rank_list", Unit::kText, "Ranks"},
                                  {"samples", Unit::kCount, "Samples"},
                                  {"xids", Unit::kCount, "Xids", true},
                                  {"lost", Unit::kFlag}}})};
    AddColumns(kColumns, table);
    for (const PhysicalGpuTotals* gpu : gpus) {
      // kLost is 1 in a sample in which the driver could not reach the GPU. An
      // Xid is an error code from NVIDIA's driver.
      const std::optional<double> lost = gpu->Max(Metric::kLost);
      table.rows.push_back(Join<Cell>(
          {GpuCells(*gpu),
           {TextIfAny(gpu->info.name),
            TextIfAny(format::RankList::Format(
                std::vector(gpu->ranks.begin(), gpu->ranks.end()))),
            Rounded(gpu->samples),
            NumberIf(gpu->StatsOf(Metric::kXid) != nullptr, gpu->xids.size()),
            lost ? Cell(*lost > 0) : Cell()}}));
      AddCells(kColumns, *gpu, table);
      if (lost > 0) table.warnings.push_back(gpu->LostGpuWarning());
      std::set<int64_t> codes;
      for (const auto& [time_ns, code] : gpu->xids) codes.insert(code);
      if (!codes.empty()) {
        table.warnings.push_back(absl::StrCat(gpu->Title(), " reported Xid ",
                                              absl::StrJoin(codes, ", ")));
      }
    }
    if (gpus.empty()) table.notes.emplace_back(kHowToRecord);
    return table;
  }
};

class TelemetryHost final : public TelemetryReport {
 public:
  using TelemetryReport::TelemetryReport;

  Table Finish() override {
    constexpr MetricColumn kColumns[] = {
        {Metric::kCpu, false, "CPU"},
        {Metric::kCpu, true, "Max CPU"},
        {Metric::kIoWait, false, "I/O wait"},
        {Metric::kHostMemoryUsed, true, "Max memory"},
        {Metric::kDiskRead, false, "Disk read"},
        {Metric::kDiskWritten, false, "Written"},
        {Metric::kNetworkReceived, false, "Network in"},
        {Metric::kNetworkSent, false, "Out"}};
    Table table = {.title = "Host telemetry",
                   .columns = {{"host", Unit::kText, "Host"},
                               {"samples", Unit::kCount, "Samples"}}};
    AddColumns(kColumns, table);
    for (const auto& [key, totals] : telemetry().totals()) {
      // A key is a host and a GPU, and the GPU is empty in a host's own entry.
      if (!key.second.empty()) continue;  // Skip the GPUs.
      table.rows.push_back({totals.host, Rounded(totals.samples)});
      AddCells(kColumns, totals, table);
    }
    return table;
  }
};

class TelemetryMetrics final : public TelemetryReport {
 public:
  using TelemetryReport::TelemetryReport;

  Table Finish() override {
    std::vector<const PhysicalGpuTotals*> all = telemetry().Gpus();
    for (const auto& [key, totals] : telemetry().totals()) {
      // Add the hosts. A key is a host and a GPU, and the GPU is empty in a
      // host's own entry.
      if (key.second.empty()) all.push_back(&totals);
    }
    Table table = {
        .title = "All telemetry metrics",
        .columns = Join<Column>({GpuColumns(telemetry().Gpus()),
                                 {{"metric", Unit::kName, "Metric"},
                                  {"samples", Unit::kCount, "Samples"},
                                  {"min", Unit::kReal, "Min"},
                                  {"mean", Unit::kReal, "Mean"},
                                  {"max", Unit::kReal, "Max"},
                                  {"unit", Unit::kText, "Unit"}}})};
    for (const PhysicalGpuTotals* totals : all) {
      for (const auto& [key, stats] : totals->metrics) {
        const auto [metric, link] = key;
        // Skip the metrics of individual NVLinks, the energy and the Xid codes.
        // The reports `links`, `energy` and `telemetry` show them, and a mean
        // of energies or Xid codes would be meaningless.
        if (link != format::kNoId || metric == Metric::kEnergy ||
            metric == Metric::kXid) {
          continue;
        }
        const format::MetricInfo& info = format::InfoOf(metric);
        table.rows.push_back({totals->host, IdIfAny(totals->info.index),
                              TextIfAny(totals->info.uuid),
                              std::string(info.key), Rounded(stats.count),
                              stats.min, Real(totals->Mean(metric)), stats.max,
                              std::string(info.unit_name())});
      }
    }
    if (all.empty()) table.notes.emplace_back(kHowToRecord);
    return table;
  }
};

}  // namespace

const ReportKind kTelemetry = {
    "telemetry",
    "each GPU's utilization, power, temperature and errors",
    FactoryOf<TelemetryGpus>(),
    /*by_default=*/true,
    {"telemetry-host"}};
const ReportKind kTelemetryHost = {
    "telemetry-host", "each host's CPU, memory, disk and network use",
    FactoryOf<TelemetryHost>()};
const ReportKind kTelemetryMetrics = {
    "telemetry-metrics", "min, mean and max of every telemetry metric",
    FactoryOf<TelemetryMetrics>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
