// Normalizes the cells of Nsight Compute's CSV output: converts units to base
// units, maps captions to metric names, and parses numbers with either a
// decimal point or a decimal comma.
#include "reader/import/ncu/values.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/format/hw_counter_names.h"

namespace gpuprof::reader::ncu {
namespace {

namespace metric = format::metric;

// A unit, expressed as `factor` times the base unit `unit`.
struct ScaledUnit {
  double factor = 1;
  std::string unit;
};

// Converts a simple unit, such as "usecond" or "Kbyte". Prefixes are decimal.
ScaledUnit StripUnitPrefix(absl::string_view unit) {
  constexpr std::pair<absl::string_view, double> kTimes[] = {
      {"ns", 1},   {"nsecond", 1},   {"us", 1e3}, {"usecond", 1e3},
      {"ms", 1e6}, {"msecond", 1e6}, {"s", 1e9},  {"second", 1e9}};
  for (const auto& [name, ns] : kTimes) {
    if (unit == name) return {ns, "ns"};
  }
  const size_t power =
      unit.empty() ? std::string::npos : std::string("KMGTP").find(unit[0]);
  const std::string base(absl::ClippedSubstr(unit, 1));
  if (power != std::string::npos && (base == "byte" || base == "hz")) {
    return {std::pow(1000.0, power + 1), base};
  }
  return {1, std::string(unit)};
}

// Converts a unit that may be a quotient, such as "Gbyte/second".
ScaledUnit ToBaseUnit(absl::string_view unit) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(unit, absl::MaxSplits('/', 1));
  ScaledUnit numerator = StripUnitPrefix(parts.first);
  if (parts.second.empty()) return numerator;
  const ScaledUnit denominator = StripUnitPrefix(parts.second);
  if (denominator.unit == "ns") {
    return {numerator.factor * 1e9 / denominator.factor, numerator.unit + "/s"};
  }
  return {numerator.factor, absl::StrCat(numerator.unit, "/", parts.second)};
}

}  // namespace

double UnitScale(absl::string_view unit) { return ToBaseUnit(unit).factor; }

std::string MetricName(absl::string_view label, absl::string_view unit) {
  if (format::IsMetric(label)) return std::string(label);
  const std::string base = ToBaseUnit(unit).unit;
  std::string full_label =
      base.empty() ? std::string(label) : absl::StrCat(label, " [", base, "]");
  // Some labels contain "[%]" themselves, and so have it twice with the unit.
  constexpr std::pair<absl::string_view, const char*> kKnown[] = {
      {"Duration [ns]", metric::kDuration},
      {"Compute (SM) Throughput [%]", metric::kCompute},
      {"Compute (SM) [%] [%]", metric::kCompute},
      {"SM [%] [%]", metric::kCompute},
      {"Memory Throughput [%]", metric::kMemory},
      {"Memory [%] [%]", metric::kMemory},
      {"Memory Throughput [byte/s]", metric::kDramRate},
      {"Achieved Occupancy [%]", metric::kOccupancy},
      {"Waves Per SM", metric::kWaves}};
  for (const auto& [known_label, name] : kKnown) {
    if (known_label == full_label) return name;
  }
  return full_label;
}

void NumberParser::Observe(absl::string_view cell) {
  const size_t last = cell.find_last_of(".,");
  if (last == absl::string_view::npos ||
      cell.find_first_not_of("0123456789.,") != absl::string_view::npos) {
    return;
  }
  const int for_comma = cell[last] == ',' ? 1 : -1;
  // A separator that occurs twice separates thousands. Otherwise the last one
  // is the decimal separator, unless the number has the form of "1,024", which
  // is ambiguous and does not vote.
  if (cell.find(cell[last]) != last) {
    votes_for_comma_ -= for_comma;
  } else if (cell.size() - last != 4 || cell[0] == '0' || last > 3) {
    votes_for_comma_ += for_comma;
  }
}

std::optional<double> NumberParser::Parse(absl::string_view cell) const {
  const bool comma = votes_for_comma_ > 0;
  const char* point = comma ? "," : ".";
  const char* grouping = comma ? "." : ",";
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(cell, absl::MaxSplits(point, 1));
  const std::vector<absl::string_view> groups =
      absl::StrSplit(parts.first, grouping);
  double value = 0;
  // Only the last group must have three digits, because Indian locales group
  // the others by two.
  if ((groups.size() > 1 && groups.back().size() != 3) ||
      absl::StrContains(parts.second, grouping) ||
      !absl::SimpleAtod(
          absl::StrReplaceAll(
              cell, {{grouping, ""}, {point, "."}, {" ", ""}, {"'", ""}}),
          &value) ||
      !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

}  // namespace gpuprof::reader::ncu
