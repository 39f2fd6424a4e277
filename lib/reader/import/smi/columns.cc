#include "reader/import/smi/columns.h"

#include <cmath>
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

struct Known {
  absl::string_view names;  // Parted by spaces.
  Column::Role role;
  format::Metric metric = kUnknown;
  absl::string_view unit = {};
  bool whole = true;
};

constexpr Known kQuery[] = {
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
    {"clocks_event_reasons.active", kReasons},
    {"clocks_event_reasons.sw_power_cap", kFlag, kThrottledByPower},
    {"clocks_event_reasons.sw_thermal_slowdown "
     "clocks_event_reasons.hw_thermal_slowdown",
     kFlag, kThrottledByHeat},
    {"clocks_event_reasons.hw_slowdown "
     "clocks_event_reasons.hw_power_brake_slowdown",
     kFlag, kThrottledByHardware}};

constexpr Known kDmon[] = {{"date", kDate},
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

constexpr Known kDcgm[] = {{"entity", kEntity},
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
                           {"totec", kEnergyCount, kEnergy},
                           {"tmptr", kValue, kTemperature},
                           {"mmtmp", kValue, kMemoryTemperature},
                           {"smclk", kValue, kSmClock},
                           {"mmclk", kValue, kMemoryClock},
                           {"pcitx", kValue, kPcieSent},
                           {"pcirx", kValue, kPcieReceived},
                           {"nvltx", kValue, kNvlinkSent},
                           {"nvlrx", kValue, kNvlinkReceived}};

// What to multiply and divide by, for a unit that a metric may have.
std::optional<std::pair<double, double>> ScaleOf(absl::string_view unit,
                                                 MetricUnit wanted) {
  constexpr double kMib = 1 << 20;
  struct Scale {
    absl::string_view unit;
    MetricUnit of;
    double times = 1;
    double over = 1;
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
    if (scale.unit == unit && scale.of == wanted) {
      return std::pair(scale.times, scale.over);
    }
  }
  return std::nullopt;
}

Column ColumnOf(absl::string_view heading, absl::Span<const Known> dialect) {
  std::string name =
      absl::AsciiStrToLower(heading.substr(0, heading.find_first_of("[(")));
  absl::StrReplaceAll({{"#", ""}, {" ", ""}, {"_throttle_", "_event_"}}, &name);
  for (const Known& known : dialect) {
    for (const absl::string_view own : absl::StrSplit(known.names, ' ')) {
      if (own == name) {
        return {known.role, known.metric, known.unit, known.whole,
                std::string(heading)};
      }
    }
  }
  return {.heading = std::string(heading)};
}

Layout LayoutOf(const Cells& headings, char separator,
                absl::Span<const Known> dialect) {
  Layout layout = {separator};
  for (const std::string& heading : headings) {
    Column column = ColumnOf(heading, dialect);
    // Of two for one figure, such as two kinds of power, the first counts.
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

bool HasFigures(const Layout& layout) {
  return layout.Has(kValue) || layout.Has(kEnergyCount) ||
         layout.Has(kReasons) || layout.Has(kFlag);
}

}  // namespace

std::optional<double> Column::NumberIn(absl::string_view cell) const {
  if (role == kReasons) {
    uint32_t bits = 0;
    const bool ok = absl::ConsumePrefix(&cell, "0x")
                        ? absl::SimpleHexAtoi(cell, &bits)
                        : absl::SimpleAtoi(cell, &bits);
    return ok ? std::optional<double>(bits) : std::nullopt;
  }
  if (role == kFlag && absl::EndsWithIgnoreCase(cell, "active")) {
    return absl::StartsWithIgnoreCase(cell, "not") ? 0 : 1;
  }
  const std::optional<Quantity> given = Quantity::In(cell, whole);
  if (!given) return std::nullopt;
  const MetricUnit wanted = format::InfoOf(metric).unit;
  const auto scale = ScaleOf(given->unit.empty() ? unit : given->unit, wanted);
  // The tools print whole percents, so a spreadsheet has made 0.06 of "6 %".
  const bool is_fraction =
      unit == "%" && given->unit.empty() && given->number < 1;
  if (!scale || (is_fraction && given->number != 0)) return std::nullopt;
  const double number = given->number * scale->first / scale->second;
  const bool bounded =
      wanted == MetricUnit::kShare || wanted == MetricUnit::kFlag;
  if ((number < 0 && wanted != MetricUnit::kCelsius) ||
      (bounded && number > 1.5)) {
    return std::nullopt;
  }
  return number;
}

bool Layout::Has(Column::Role role) const {
  return absl::c_any_of(
      columns, [role](const Column& column) { return column.role == role; });
}

std::optional<Layout> Layout::OfHeader(absl::string_view line) {
  constexpr size_t kLongestHeader = 16384;
  if (line.size() > kLongestHeader) return std::nullopt;
  const char separator = SeparatorOf(line);
  Layout query = LayoutOf(SplitCells(line, separator == ' ' ? ',' : separator),
                          separator == ' ' ? ',' : separator, kQuery);
  if (HasFigures(query)) return query;

  // dmon's headers begin with "#", which a spreadsheet may have given a cell.
  Cells headings = SplitCells(line, separator);
  if (separator != ' ' &&
      absl::c_count(headings, "") + 1 == std::ssize(headings)) {
    return OfHeader(
        absl::StrReplaceAll(line, {{std::string(1, separator), " "}}));
  }
  std::erase(headings, "");
  if (headings.empty() || headings[0][0] != '#') return std::nullopt;
  std::erase(headings, "#");
  for (const absl::Span<const Known> dialect :
       {absl::Span<const Known>(kDmon), absl::Span<const Known>(kDcgm)}) {
    Layout layout = LayoutOf(headings, separator, dialect);
    // nvidia-smi pmon has a row for each process, and much the same header.
    if (HasFigures(layout) && (layout.Has(kIndex) || layout.Has(kEntity)) &&
        !absl::c_linear_search(headings, "pid")) {
      layout.aligned = true;
      return layout;
    }
  }
  return std::nullopt;
}

absl::StatusOr<Layout> Layout::OfNames(absl::string_view names) {
  const Cells headings = SplitCells(names, ',');
  for (const absl::Span<const Known> dialect :
       {absl::Span<const Known>(kQuery), absl::Span<const Known>(kDmon),
        absl::Span<const Known>(kDcgm)}) {
    Layout layout = LayoutOf(headings, 0, dialect);
    layout.aligned = dialect.data() != kQuery;
    if (HasFigures(layout)) return layout;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--columns has no figure that gpuprof knows, such as "
                   "utilization.gpu, in \"",
                   names, "\""));
}

}  // namespace gpuprof::reader::smi
