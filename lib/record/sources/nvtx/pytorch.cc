#include "record/sources/nvtx/pytorch.h"

#include <atomic>

#include "common/format/pytorch_operators.h"
#include "record/recorder/styles.h"

namespace gpuprof::nvtx {
namespace {

using recorder::InternName;
using recorder::NameOrigin;

constexpr size_t kMaxNameBytes = 512;
// Shapes that keep changing must leave room for the program's other names.
constexpr size_t kMaxBytesOfShapes = size_t{1} << 20;

constinit std::atomic<size_t> bytes_of_shapes = 0;

uint32_t StyleOfOperators() {
  static constinit std::atomic<uint32_t> style = 0;
  if (style == 0) {
    style = recorder::InternStyle(
        {.domain = InternName(format::kOperatorDomain, NameOrigin::kSource)});
  }
  return style;
}

}  // namespace

uint32_t NameOfOperator(absl::string_view name, absl::string_view rest) {
  if (!format::IsOperator(name, rest)) return 0;
  const uint32_t style = StyleOfOperators();
  const absl::string_view shapes = format::ShapesIn(rest);
  char bytes[kMaxNameBytes];
  const size_t size = name.size() + 1 + shapes.size();
  if (!shapes.empty() && size <= sizeof(bytes)) {
    bytes[name.copy(bytes, name.size())] = ' ';
    shapes.copy(bytes + name.size() + 1, shapes.size());
    if (const uint32_t known = recorder::FindName({bytes, size}, style)) {
      return known;
    }
    if (bytes_of_shapes < kMaxBytesOfShapes) {
      bytes_of_shapes += size;
      name = {bytes, size};
    }
  }
  return InternName(name, NameOrigin::kComputed, style);
}

}  // namespace gpuprof::nvtx
