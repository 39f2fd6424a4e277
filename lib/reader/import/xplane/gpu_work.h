// How XLA's profiler describes GPU work, in an XSpace and in its JSON alike.
#ifndef GPUPROF_LIB_READER_IMPORT_XPLANE_GPU_WORK_H_
#define GPUPROF_LIB_READER_IMPORT_XPLANE_GPU_WORK_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::xplane {

struct Details {
  enum Kind : uint8_t { kKernel, kCopy, kMemset };

  // Returns whether a stat or argument of that name holds the text.
  bool TakeKindFrom(absl::string_view key) {
    if (key == "memcpy_details" || key == "memset_details") {
      kind = key == "memcpy_details" ? kCopy : kMemset;
      return true;
    }
    return key == "kernel_details";
  }

  Kind kind = kKernel;
  std::string text;  // As in "regs:38 grid:160,1,1".
};

// Of "/device:GPU:3".
std::optional<uint32_t> GpuNamed(absl::string_view plane);
// Of "Stream #7(Compute)". A GPU's other lines repeat its streams' work.
std::optional<uint32_t> StreamNamed(absl::string_view line);
// XLA names a launch call after its kernel.
absl::string_view CallNamed(absl::string_view event);

// Counts work without a span as invalid.
void AddWork(const std::optional<format::Span>& span,
             const format::StreamId& place, absl::string_view name,
             const Details& details, NameTable& names, loaded::Trace& out);

}  // namespace gpuprof::reader::xplane

#endif  // GPUPROF_LIB_READER_IMPORT_XPLANE_GPU_WORK_H_
