// Lists the columns of `nvidia-smi --query-gpu`, `nvidia-smi dmon` and `dcgmi
// dmon` that gpuprof knows. The code below the lists recognizes a log's header,
// and converts each cell to the unit of its metric.
#include "reader/import/smi/columns.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gpuprof::reader::smi {
namespace {

using enum format::Metric;
using enum Column::Role;
using format::MetricUnit;

// A heading that nvidia-smi or dcgmi prints. See Column for the other fields.
struct KnownColumn {
  absl::string_view names;  // Synonyms, separated by spaces.
  Column::Role role;
  format::Metric metric = kUnknown;
  absl::string_view unit = {};
  bool is_integer = true;
};
using Dialect = absl::Span<const KnownColumn>;  // The headings of one tool.

// The fields of `nvidia-smi --query-gpu`.
constexpr KnownColumn kQuery[] = {
    {"timestamp", kTime},
    {"index", kIndex},
    {"uuid gpu_uuid", kUuid},
    {"pci.bus_id gpu_bus_id", kBusId},
    {"name gpu_name", kName},
    {"driver_version", kDriver},
    {"utilization.gpu", kValue, kUtilization, "%"},
    {"utilization.memory", kValue, kMemoryUtilization, "%"},
    {"utilization.encoder", kValue, kEncoder, "%"},
    {"utilization.decoder", kValue, kDecoder, "%"},
    {"memory.used", kValue, kMemoryUsed, "mib"},
    {"memory.free", kValue, kMemoryFree, "mib"},
    {"memory.reserved", kValue, kMemoryReserved, "mib"},
    {"memory.total", kValue, kMemoryTotal, "mib"},
    {"power.draw power.draw.average power.draw.instant", kValue, kPower, "w",
     false},
    {"power.limit enforced.power.limit", kValue, kPowerLimit, "w", false},
    {"temperature.gpu", kValue, kTemperature},
    {"temperature.memory", kValue, kMemoryTemperature},
    {"clocks.sm clocks.current.sm clocks.gr clocks.current.graphics", kValue,
     kSmClock},
    {"clocks.mem clocks.current.memory", kValue, kMemoryClock},
    {"clocks.max.sm clocks.max.gr clocks.max.graphics", kValue, kMaxSmClock},
    {"ecc.errors.corrected.volatile.total", kValue, kEccCorrected},
    {"ecc.errors.uncorrected.volatile.total", kValue, kEccUncorrected},
    {"clocks_event_reasons.active", kThrottleMask},
    {"clocks_event_reasons.sw_power_cap", kFlag, kThrottledByPower},
    {"clocks_event_reasons.sw_thermal_slowdown "
     "clocks_event_reasons.hw_thermal_slowdown",
     kFlag, kThrottledByHeat},
    {"clocks_event_reasons.hw_slowdown "
     "clocks_event_reasons.hw_power_brake_slowdown",
     kFlag, kThrottledByHardware}};

// The columns of `nvidia-smi dmon`.
constexpr KnownColumn kDmon[] = {{"date", kDate},
                                 {"time", kTime},
                                 {"gpu", kIndex},
                                 {"pwr", kValue, kPower, "w"},
                                 {"gtemp temp", kValue, kTemperature},
                                 {"mtemp", kValue, kMemoryTemperature},
                                 {"sm", kValue, kUtilization, "%"},
                                 {"mem", kValue, kMemoryUtilization, "%"},
                                 {"enc", kValue, kEncoder, "%"},
                                 {"dec", kValue, kDecoder, "%"},
                                 {"mclk", kValue, kMemoryClock},
                                 {"pclk", kValue, kSmClock},
                                 {"pviol", kFlag, kThrottledByPower, "%"},
                                 {"tviol", kFlag, kThrottledByHeat},
                                 {"fb", kValue, kMemoryUsed, "mib"},
                                 {"sbecc", kValue, kEccCorrected},
                                 {"dbecc", kValue, kEccUncorrected},
                                 {"pci", kValue, kPcieReplays},
                                 {"rxpci", kValue, kPcieReceived, "mib/s"},
                                 {"txpci", kValue, kPcieSent, "mib/s"}};

// The columns of `dcgmi dmon`.
constexpr KnownColumn kDcgm[] = {{"entity", kEntity},
                                 {"gputl", kValue, kUtilization, "%"},
                                 {"mcutl", kValue, kMemoryUtilization, "%"},
                                 {"ecutl", kValue, kEncoder, "%"},
                                 {"dcutl", kValue, kDecoder, "%"},
                                 {"gract", kValue, kGraphicsActive, "", false},
                                 {"smact", kValue, kSmActive, "", false},
                                 {"smocc", kValue, kSmOccupancy, "", false},
                                 {"tenso", kValue, kTensorActive, "", false},
                                 {"drama", kValue, kDramActive, "", false},
                                 {"fbusd", kValue, kMemoryUsed, "mib"},
                                 {"fbfre", kValue, kMemoryFree, "mib"},
                                 {"fbttl", kValue, kMemoryTotal, "mib"},
                                 {"power", kValue, kPower, "w", false},
                                 {"pmlmt", kValue, kPowerLimit, "w", false},
                                 {"totec", kEnergyCounter, kEnergy},
                                 {"tmptr", kValue, kTemperature},
                                 {"mmtmp", kValue, kMemoryTemperature},
                                 {"smclk", kValue, kSmClock},
                                 {"mmclk", kValue, kMemoryClock},
                                 {"pcitx", kValue, kPcieSent},
                                 {"pcirx", kValue, kPcieReceived},
                                 {"nvltx", kValue, kNvlinkSent},
                                 {"nvlrx", kValue, kNvlinkReceived}};

// Returns the multiplier and divisor that convert `unit` to `target`, or
// nullopt if the two are incompatible. An empty unit needs no conversion.
std::optional<std::pair<double, double>> UnitScale(absl::string_view unit,
                                                   MetricUnit target) {
  constexpr double kMib = 1 << 20;
  struct Scale {
    absl::string_view unit;
    MetricUnit metric_unit;
    double multiplier = 1;
    double divisor = 1;
  };
  constexpr Scale kScales[] = {{"%", MetricUnit::kShare, 1, 100},
                               {"%", MetricUnit::kFlag, 1, 100},
                               {"mib", MetricUnit::kBytes, kMib},
                               {"gib", MetricUnit::kBytes, 1024 * kMib},
                               {"mib/s", MetricUnit::kBytesPerSecond, kMib},
                               {"w", MetricUnit::kWatts},
                               {"mhz", MetricUnit::kMegahertz},
                               {"c", MetricUnit::kCelsius}};
  if (unit.empty()) return std::pair(1.0, 1.0);
  for (const Scale& scale : kScales) {
    if (scale.unit == unit && scale.metric_unit == target) {
      return std::pair(scale.multiplier, scale.divisor);
    }
  }
  return std::nullopt;
}

// Looks `heading` up in `dialect`, ignoring case, spaces, "#" and a unit in
// brackets. Older drivers say "throttle" where newer ones say "event".
Column FindColumn(absl::string_view heading, Dialect dialect) {
  std::string name =
      absl::AsciiStrToLower(heading.substr(0, heading.find_first_of("[(")));
  absl::StrReplaceAll({{"#", ""}, {" ", ""}, {"_throttle_", "_event_"}}, &name);
  for (const KnownColumn& known : dialect) {
    for (const absl::string_view synonym : absl::StrSplit(known.names, ' ')) {
      if (synonym == name) {
        return {known.role, known.metric, known.unit, known.is_integer,
                std::string(heading)};
      }
    }
  }
  return {.heading = std::string(heading)};
}

Layout MakeLayout(const Cells& headings, char separator, Dialect dialect) {
  Layout layout = {separator};
  for (const std::string& heading : headings) {
    Column column = FindColumn(heading, dialect);
    // If two columns give the same metric, such as average and instantaneous
    // power, use the first.
    if (column.role == kValue &&
        absl::c_any_of(layout.columns, [&](const Column& other) {
          return other.metric == column.metric;
        })) {
      column.role = kOther;
    }
    layout.columns.push_back(std::move(column));
  }
  return layout;
}

bool HasMetrics(const Layout& layout) {
  return layout.Has(kValue) || layout.Has(kEnergyCounter) ||
         layout.Has(kThrottleMask) || layout.Has(kFlag);
}

}  // namespace

std::optional<double> Column::ParseValue(absl::string_view cell) const {
  if (role == kThrottleMask) {
    uint32_t bits = 0;
    const bool ok = absl::ConsumePrefix(&cell, "0x")
                        ? absl::SimpleHexAtoi(cell, &bits)
                        : absl::SimpleAtoi(cell, &bits);
    return ok ? std::optional<double>(bits) : std::nullopt;
  }
  if (role == kFlag && absl::EndsWithIgnoreCase(cell, "active")) {
    return absl::StartsWithIgnoreCase(cell, "not") ? 0 : 1;
  }
  const std::optional<Quantity> quantity = Quantity::Parse(cell, is_integer);
  if (!quantity) return std::nullopt;
  const MetricUnit target = format::InfoOf(metric).unit;
  const auto scale =
      UnitScale(quantity->unit.empty() ? unit : quantity->unit, target);
  // The tools print whole percentages, so a fraction without a unit means that
  // a spreadsheet turned "6 %" into 0.06. Reject it rather than misread it.
  const bool is_fraction =
      unit == "%" && quantity->unit.empty() && quantity->number < 1;
  if (!scale || (is_fraction && quantity->number != 0)) return std::nullopt;
  const double number = quantity->number * scale->first / scale->second;
  // A fraction of time or capacity that is far above 100% shows that the cell
  // is not what the heading says.
  const bool is_share =
      target == MetricUnit::kShare || target == MetricUnit::kFlag;
  if ((number < 0 && target != MetricUnit::kCelsius) ||
      (is_share && number > 1.5)) {
    return std::nullopt;
  }
  return number;
}

bool Layout::Has(Column::Role role) const {
  return absl::c_any_of(
      columns, [role](const Column& column) { return column.role == role; });
}

std::optional<Layout> Layout::FromHeader(absl::string_view line) {
  constexpr size_t kMaxHeaderBytes = 16384;
  if (line.size() > kMaxHeaderBytes) return std::nullopt;
  const char separator = DetectSeparator(line);
  const char csv_separator = separator == ' ' ? ',' : separator;
  Layout query =
      MakeLayout(SplitCells(line, csv_separator), csv_separator, kQuery);
  if (HasMetrics(query)) return query;

  // The headers of `nvidia-smi dmon` and `dcgmi dmon` begin with "#". A
  // spreadsheet may have made the "#" a cell of its own, or kept the whole
  // header in one cell.
  Cells headings = SplitCells(line, separator);
  if (separator != ' ' &&
      absl::c_count(headings, "") + 1 == std::ssize(headings)) {
    return FromHeader(
        absl::StrReplaceAll(line, {{std::string(1, separator), " "}}));
  }
  std::erase(headings, "");
  if (headings.empty() || headings[0][0] != '#') return std::nullopt;
  std::erase(headings, "#");
  for (const Dialect dialect : {Dialect(kDmon), Dialect(kDcgm)}) {
    Layout layout = MakeLayout(headings, separator, dialect);
    // Reject `nvidia-smi pmon`, which has a similar header but a row per
    // process.
    if (HasMetrics(layout) && (layout.Has(kIndex) || layout.Has(kEntity)) &&
        !absl::c_linear_search(headings, "pid")) {
      layout.is_aligned = true;
      return layout;
    }
  }
  return std::nullopt;
}

absl::StatusOr<Layout> Layout::FromNames(absl::string_view names) {
  const Cells headings = SplitCells(names, ',');
  for (const Dialect dialect :
       {Dialect(kQuery), Dialect(kDmon), Dialect(kDcgm)}) {
    Layout layout = MakeLayout(headings, 0, dialect);
    layout.is_aligned = dialect.data() != kQuery;
    if (HasMetrics(layout)) return layout;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--columns has no metric that gpuprof knows, such as "
                   "utilization.gpu, in \"",
                   names, "\""));
}

}  // namespace gpuprof::reader::smi
