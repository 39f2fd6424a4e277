// Turns the NVTX range of a PyTorch operator into a name with the operator's
// input shapes, such as "aten::mm [[2, 3], [3, 4]]", and stores that name in
// the process's name table.
#include "record/sources/nvtx/pytorch.h"

#include <atomic>

#include "common/format/pytorch_operators.h"
#include "record/recorder/styles.h"

namespace gpuprof::nvtx {
namespace {

using recorder::InternName;
using recorder::NameOrigin;

constexpr size_t kMaxNameBytes = 512;
// Limits the total size of names with shapes, so that dynamic shapes cannot
// fill the name table. Beyond the limit, new shapes are left out.
constexpr size_t kMaxShapeBytes = size_t{1} << 20;

constinit std::atomic<size_t> shape_bytes = 0;

// The style that puts a name into the domain of PyTorch operators, in place of
// the NVTX range's own domain.
uint32_t OperatorStyle() {
  static constinit std::atomic<uint32_t> style = 0;
  if (style == 0) {
    style = recorder::InternStyle(
        {.domain = InternName(format::kOperatorDomain, NameOrigin::kSource)});
  }
  return style;
}

}  // namespace

uint32_t InternOperator(absl::string_view name, absl::string_view rest) {
  if (!format::IsOperator(name, rest)) return 0;
  const uint32_t style = OperatorStyle();
  const absl::string_view shapes = format::ParseShapes(rest);
  char bytes[kMaxNameBytes];
  const size_t size = name.size() + 1 + shapes.size();
  if (!shapes.empty() && size <= sizeof(bytes)) {
    bytes[name.copy(bytes, name.size())] = ' ';
    shapes.copy(bytes + name.size() + 1, shapes.size());
    if (const uint32_t known = recorder::FindName({bytes, size}, style)) {
      return known;
    }
    if (shape_bytes < kMaxShapeBytes) {
      shape_bytes += size;
      name = {bytes, size};
    }
  }
  return InternName(name, NameOrigin::kComputed, style);
}

}  // namespace gpuprof::nvtx
