// Formats numbers as readable text, such as "1.25 ms", "3.50 MiB" or "12,000".
// Times, sizes and rates are scaled to a suitable unit, and rounded to three
// significant digits.
#include "analysis/util/format_units.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"

namespace gpuprof::analysis {
namespace {

constexpr double kHourNs = 3600e9;

// Formats `value` with three significant digits, in the largest unit in which
// it is at least 1. Each of `units` is `base` times the previous one.
std::string Scaled(double value, double base,
                   absl::Span<const absl::string_view> units) {
  size_t unit = 0;
  for (; std::abs(value) >= base - 0.5 && unit + 1 < units.size(); ++unit) {
    value /= base;
  }
  const double size = std::abs(value);
  const int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return absl::StrFormat("%.*f %s", decimals, value, units[unit]);
}

// Formats an integer with thousands separators, as in "12,000".
std::string WithCommas(WideInt value) {
  std::string text = DecimalText(value);
  const size_t first_digit = value < 0 ? 1 : 0;
  for (size_t end = text.size(); end > first_digit + 3; end -= 3) {
    text.insert(end - 3, ",");
  }
  return text;
}

}  // namespace

std::string Readable(const Cell& cell, Unit unit) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "yes" : "no";
  if (std::holds_alternative<Missing>(cell)) return "-";
  const auto* integer = std::get_if<WideInt>(&cell);
  const double value = integer != nullptr ? static_cast<double>(*integer)
                                          : std::get<double>(cell);
  switch (unit) {
    case Unit::kNs:
      if (std::abs(value) >= 2 * kHourNs) {
        // Scaled() prints its first unit without decimals, so hours are its
        // second.
        return Scaled(value / kHourNs * 1000, 1000, {"", "h"});
      }
      return Scaled(value, 1000, {"ns", "us", "ms", "s"});
    case Unit::kBytes:
      return Scaled(value, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
    case Unit::kBytesPerSecond:
      return Scaled(value, 1000, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
    case Unit::kFlopsPerSecond:
      return Scaled(value, 1000,
                    {"FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"});
    case Unit::kPrefixed:
      if (std::abs(value) < 999.5) return absl::StrFormat("%.3g", value);
      return Scaled(value, 1000, {"", "k", "M", "G", "T", "P", "E"});
    case Unit::kWatts:
      return Scaled(value, 1000, {"W", "kW", "MW"});
    case Unit::kJoules:
      if (std::abs(value) < 99.95) return absl::StrFormat("%.3g J", value);
      return Scaled(value, 1000, {"J", "kJ", "MJ", "GJ", "TJ"});
    case Unit::kCelsius:
      return absl::StrFormat("%.0f C", value);
    case Unit::kMegahertz:
      return absl::StrFormat("%.0f MHz", value);
    case Unit::kShare:
      return absl::StrFormat("%.1f%%", value * 100);
    case Unit::kRounded:
      return absl::StrFormat("%.1f", value);
    case Unit::kFactor:
      return absl::StrFormat("%.2fx", value);
    default:
      if (integer == nullptr) {
        // Print a large value, such as a counter of bytes, without an exponent.
        const bool is_large = std::abs(value) >= 1e6 && std::abs(value) < 1e15;
        return is_large ? WithCommas(std::llround(value))
                        : absl::StrFormat("%.6g", value);
      }
      return unit == Unit::kId ? DecimalText(*integer) : WithCommas(*integer);
  }
}

std::string Counted(uint64_t count, absl::string_view singular,
                    absl::string_view plural) {
  return absl::StrCat(WithCommas(count), " ", count == 1 ? singular : plural);
}

}  // namespace gpuprof::analysis
