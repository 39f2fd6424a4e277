#include "sources/nvtx/pytorch.h"

#include <atomic>

#include "absl/strings/match.h"
#include "format/operators.h"
#include "recorder/styles.h"

namespace gpuprof::nvtx {
namespace {

using recorder::InternName;
using recorder::NameOrigin;

constexpr absl::string_view kSequence = ", seq = ";
constexpr absl::string_view kSizes = ", sizes = ";
constexpr size_t kMostNameBytes = 512;
// Shapes that keep changing must leave room for the program's other names.
constexpr size_t kMostBytesOfShapes = size_t{1} << 20;

constinit std::atomic<size_t> bytes_of_shapes = 0;

uint32_t StyleOfOperators() {
  static constinit std::atomic<uint32_t> style = 0;
  if (style == 0) {
    style = recorder::InternStyle(
        {.domain = InternName(format::kOperatorDomain, NameOrigin::kSource)});
  }
  return style;
}

// The text does not tell operators from record_function(), and these two have
// neither a namespace nor a place in autograd's sequence.
bool IsOperator(absl::string_view name, absl::string_view rest) {
  return absl::StartsWith(rest, kSequence) || absl::StrContains(name, "::") ||
         name == "detach" || name == "record_param_comms";
}

// Empty unless an input has a shape.
absl::string_view ShapesIn(absl::string_view rest) {
  const size_t at = rest.find(kSizes);
  if (at == absl::string_view::npos) return "";
  rest.remove_prefix(at + kSizes.size());
  rest = rest.substr(0, rest.find_first_not_of("[], 0123456789"));
  return absl::StartsWith(rest, "[[") &&
                 rest.find_first_of("0123456789") != absl::string_view::npos
             ? rest.substr(0, rest.rfind(']') + 1)
             : "";
}

}  // namespace

absl::string_view WithoutSerialNumbers(absl::string_view text) {
  for (size_t comma = text.find(','); comma != absl::string_view::npos;
       comma = text.find(',', comma + 1)) {
    if (absl::StartsWith(text.substr(comma), kSequence) ||
        absl::StartsWith(text.substr(comma), ", op_id = ")) {
      return text.substr(0, comma);
    }
  }
  return text;
}

uint32_t NameOfOperator(absl::string_view name, absl::string_view rest) {
  if (!IsOperator(name, rest)) return 0;
  const uint32_t style = StyleOfOperators();
  const absl::string_view shapes = ShapesIn(rest);
  char bytes[kMostNameBytes];
  const size_t size = name.size() + 1 + shapes.size();
  if (!shapes.empty() && size <= sizeof(bytes)) {
    bytes[name.copy(bytes, name.size())] = ' ';
    shapes.copy(bytes + name.size() + 1, shapes.size());
    if (const uint32_t known = recorder::FindName({bytes, size}, style)) {
      return known;
    }
    if (bytes_of_shapes < kMostBytesOfShapes) {
      bytes_of_shapes += size;
      name = {bytes, size};
    }
  }
  return InternName(name, NameOrigin::kComputed, style);
}

}  // namespace gpuprof::nvtx
