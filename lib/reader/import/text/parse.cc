// Helpers that the importers share: parsing of integers and of decimal numbers
// without loss of precision, and conversion of other tools' copy kinds and
// memory kinds to gpuprof's enums.
#include "reader/import/text/parse.h"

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

// Looks up `name` in `names`, which is indexed by `Enum`.
template <typename Enum, typename Names>
Enum EnumFromName(const Names& names, absl::string_view name) {
  const auto* found = absl::c_find_if(names, [name](absl::string_view known) {
    return absl::EqualsIgnoreCase(known, name);
  });
  return found == std::end(names)
             ? Enum::kUnknown
             : static_cast<Enum>(found - std::begin(names));
}

// The fast path of ParseScaled, in integer arithmetic. Returns nullopt unless
// the text is digits with an optional point and the result needs no rounding.
std::optional<int64_t> ParseScaledExact(absl::string_view text, int64_t scale) {
  constexpr size_t kMaxDigits = 18;
  const absl::string_view int_part = text.substr(0, text.find('.'));
  if (int_part.empty() || int_part.size() > kMaxDigits) return std::nullopt;
  int64_t value = 0;
  for (const char digit : int_part) {
    if (!absl::ascii_isdigit(digit)) return std::nullopt;
    value = value * 10 + (digit - '0');
  }
  if (__builtin_mul_overflow(value, scale, &value) || value > INT64_MAX / 2) {
    return std::nullopt;
  }
  for (const char digit : absl::ClippedSubstr(text, int_part.size() + 1)) {
    if (!absl::ascii_isdigit(digit) || scale % 10 != 0) return std::nullopt;
    scale /= 10;
    value += scale * (digit - '0');
  }
  return value;
}

}  // namespace

CopyKind ParseCopyKind(absl::string_view name) {
  return EnumFromName<CopyKind>(format::kCopyKindNames, name);
}

CopyKind CopyKindFromCupti(uint32_t number) {
  return EnumFromNumber(number, CopyKind::kUvmDtoD);
}

format::MemoryKind ParseMemoryKind(absl::string_view name) {
  return EnumFromName<format::MemoryKind>(kMemoryKindNames, name);
}

void InferCopyDevices(format::Copy& copy) {
  if (copy.kind == CopyKind::kUnknown || copy.kind == CopyKind::kPtoP ||
      copy.kind == CopyKind::kUvmDtoD) {
    return;
  }
  const auto infer = [&](uint32_t& end, bool is_host) {
    if (is_host || end == format::kNoId) {
      end = is_host ? format::kNoId : copy.stream_id.device;
    }
  };
  infer(copy.source_device,
        format::StartsOnHost(copy.kind) || copy.kind == CopyKind::kMemset);
  infer(copy.destination_device, format::EndsOnHost(copy.kind));
}

std::optional<int64_t> ParseInteger(absl::string_view text) {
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
  const size_t pos = text.find(marker);
  if (pos == absl::string_view::npos) return std::nullopt;
  text.remove_prefix(pos + marker.size());
  return ParseInteger(text.substr(0, text.find_first_not_of("0123456789")));
}

std::optional<int64_t> ParseScaled(absl::string_view text, int64_t scale) {
  if (const std::optional<int64_t> exact = ParseScaledExact(text, scale)) {
    return exact;
  }
  // Unix times in nanoseconds need 61 bits. The mantissa of a long double has
  // 64 bits, but that of a double only 53.
  const std::string terminated(text);
  char* end = nullptr;
  const long double value = std::strtold(terminated.c_str(), &end) * scale;
  const bool in_range = std::abs(value) < 0x1p62L;
  if (text.empty() || *end != '\0' || !in_range) return std::nullopt;
  return std::llround(value);
}

}  // namespace gpuprof::reader
