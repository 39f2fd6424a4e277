#include "reader/import/text/spellings.h"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace gpuprof::reader {
namespace {

using format::CopyKind;

template <typename Enum, typename Names>
Enum Named(const Names& names, absl::string_view name) {
  const auto* found = absl::c_find_if(names, [name](absl::string_view known) {
    return absl::EqualsIgnoreCase(known, name);
  });
  return found == std::end(names)
             ? Enum::kUnknown
             : static_cast<Enum>(found - std::begin(names));
}

// Nothing unless it is digits with perhaps a point, and needs no rounding.
std::optional<int64_t> ScaledExactly(absl::string_view text, int64_t scale) {
  constexpr size_t kMaxDigits = 18;
  const absl::string_view whole = text.substr(0, text.find('.'));
  if (whole.empty() || whole.size() > kMaxDigits) return std::nullopt;
  int64_t value = 0;
  for (const char digit : whole) {
    if (!absl::ascii_isdigit(digit)) return std::nullopt;
    value = value * 10 + (digit - '0');
  }
  if (__builtin_mul_overflow(value, scale, &value) || value > INT64_MAX / 2) {
    return std::nullopt;
  }
  for (const char digit : absl::ClippedSubstr(text, whole.size() + 1)) {
    if (!absl::ascii_isdigit(digit) || scale % 10 != 0) return std::nullopt;
    scale /= 10;
    value += scale * (digit - '0');
  }
  return value;
}

}  // namespace

CopyKind CopyKindNamed(absl::string_view name) {
  return Named<CopyKind>(format::kCopyKindNames, name);
}

CopyKind CopyKindNumbered(uint32_t number) {
  return EnumNumbered(number, CopyKind::kUvmDtoD);
}

format::MemoryKind MemoryKindNamed(absl::string_view name) {
  return Named<format::MemoryKind>(kMemoryKindNames, name);
}

void SettleEnds(format::Copy& copy) {
  if (copy.kind == CopyKind::kUnknown || copy.kind == CopyKind::kPtoP ||
      copy.kind == CopyKind::kUvmDtoD) {
    return;
  }
  const auto settle = [&](uint32_t& end, bool is_host) {
    if (is_host || end == format::kNoId) {
      end = is_host ? format::kNoId : copy.place.device;
    }
  };
  settle(copy.source_device,
         format::StartsOnHost(copy.kind) || copy.kind == CopyKind::kMemset);
  settle(copy.destination_device, format::EndsOnHost(copy.kind));
}

std::optional<int64_t> IntegerIn(absl::string_view text) {
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), integer);
  if (error == std::errc() && end == text.end()) return integer;
  double real = 0;
  if (absl::SimpleAtod(text, &real) && std::abs(real) < 0x1p62 &&
      real == std::floor(real)) {
    return static_cast<int64_t>(real);
  }
  return std::nullopt;
}

std::optional<uint32_t> NumberAfter(absl::string_view text,
                                    absl::string_view marker) {
  const size_t at = text.find(marker);
  if (at == absl::string_view::npos) return std::nullopt;
  text.remove_prefix(at + marker.size());
  return IntegerIn(text.substr(0, text.find_first_not_of("0123456789")));
}

std::optional<int64_t> ScaledIn(absl::string_view text, int64_t scale) {
  if (const std::optional<int64_t> exact = ScaledExactly(text, scale)) {
    return exact;
  }
  // Times since 1970 need 61 bits of nanoseconds. A long double has 64, and a
  // double only 53.
  const std::string ended(text);
  char* end = nullptr;
  const long double value = std::strtold(ended.c_str(), &end) * scale;
  const bool possible = std::abs(value) < 0x1p62L;
  if (text.empty() || *end != '\0' || !possible) return std::nullopt;
  return std::llround(value);
}

}  // namespace gpuprof::reader
