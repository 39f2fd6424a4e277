#include "reader/import/ncu/values.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/format/hw_counter_names.h"

namespace gpuprof::reader::ncu {
namespace {

namespace metric = format::metric;

struct Scaled {
  double factor = 1;
  absl::string_view unit;
};

Scaled WithoutPrefix(absl::string_view unit) {
  constexpr std::pair<absl::string_view, double> kTimes[] = {
      {"ns", 1},   {"nsecond", 1},   {"us", 1e3}, {"usecond", 1e3},
      {"ms", 1e6}, {"msecond", 1e6}, {"s", 1e9},  {"second", 1e9}};
  for (const auto& [name, ns] : kTimes) {
    if (unit == name) return {ns, "ns"};
  }
  const size_t power =
      unit.empty() ? std::string::npos : std::string("KMGTP").find(unit[0]);
  if (power != std::string::npos &&
      (unit.substr(1) == "byte" || unit.substr(1) == "hz")) {
    return {std::pow(1000.0, power + 1), unit.substr(1)};
  }
  return {1, unit};
}

struct Base {
  double factor;
  std::string unit;
};

Base BaseOf(absl::string_view unit) {
  const std::pair<absl::string_view, absl::string_view> halves =
      absl::StrSplit(unit, absl::MaxSplits('/', 1));
  const Scaled above = WithoutPrefix(halves.first);
  if (halves.second.empty()) return {above.factor, std::string(above.unit)};
  const Scaled below = WithoutPrefix(halves.second);
  return below.unit == "ns"
             ? Base{above.factor * 1e9 / below.factor,
                    absl::StrCat(above.unit, "/s")}
             : Base{above.factor, absl::StrCat(above.unit, "/", halves.second)};
}

}  // namespace

double ScaleOf(absl::string_view unit) { return BaseOf(unit).factor; }

std::string MetricOf(absl::string_view label, absl::string_view unit) {
  if (format::IsMetric(label)) return std::string(label);
  const std::string base = BaseOf(unit).unit;
  std::string whole =
      base.empty() ? std::string(label) : absl::StrCat(label, " [", base, "]");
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
  const auto* known = absl::c_find_if(
      kKnown, [&whole](const auto& entry) { return entry.first == whole; });
  return known == std::end(kKnown) ? whole : known->second;
}

void Numbers::Note(absl::string_view cell) {
  const size_t last = cell.find_last_of(".,");
  if (last == absl::string_view::npos ||
      cell.find_first_not_of("0123456789.,") != absl::string_view::npos) {
    return;
  }
  const int for_comma = cell[last] == ',' ? 1 : -1;
  if (cell.find(cell[last]) != last) {
    votes_for_comma_ -= for_comma;
  } else if (cell.size() - last != 4 || cell[0] == '0' || last > 3) {
    votes_for_comma_ += for_comma;
  }
}

std::optional<double> Numbers::In(absl::string_view cell) const {
  const bool comma = votes_for_comma_ > 0;
  const char* point = comma ? "," : ".";
  const char* grouping = comma ? "." : ",";
  const std::pair<absl::string_view, absl::string_view> halves =
      absl::StrSplit(cell, absl::MaxSplits(point, 1));
  const std::vector<absl::string_view> groups =
      absl::StrSplit(halves.first, grouping);
  double value = 0;
  // India groups by two, but for the last.
  if ((groups.size() > 1 && groups.back().size() != 3) ||
      absl::StrContains(halves.second, grouping) ||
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
