// Converts GPU events of XLA's profiler (JAX and TensorFlow) into kernels and
// copies. The importers of its XSpace protobuf and of its Chrome JSON share
// this code.
//
// In XLA's terms, a plane is the host or one device, a line is one of its
// threads or streams, and a stat is an attribute of an event.
#ifndef GPUPROF_LIB_READER_IMPORT_XPLANE_GPU_WORK_H_
#define GPUPROF_LIB_READER_IMPORT_XPLANE_GPU_WORK_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::xplane {

// The kernel_details, memcpy_details or memset_details of a GPU event.
struct Details {
  enum Kind : uint8_t { kKernel, kCopy, kMemset };

  // Returns whether `key`, the name of a stat or JSON argument, is
  // "kernel_details", "memcpy_details" or "memset_details". For a copy or
  // memset, also sets `kind`.
  bool MatchKey(absl::string_view key) {
    if (key == "memcpy_details" || key == "memset_details") {
      kind = key == "memcpy_details" ? kCopy : kMemset;
      return true;
    }
    return key == "kernel_details";
  }

  Kind kind = kKernel;
  std::string text;  // Such as "regs:38 grid:160,1,1".
};

// Returns N for a plane named "/device:GPU:N", and nullopt for other planes.
std::optional<uint32_t> ParseGpuIndex(absl::string_view plane);
// Returns N for a line named like "Stream #N(Compute)". Returns nullopt for the
// other lines of a GPU, which only repeat the work of its streams.
std::optional<uint32_t> ParseStreamId(absl::string_view line);
// Returns the API name for a host event that has a correlation id. XLA names a
// launch call after its kernel, so such events become "(kernel launch)".
absl::string_view ApiCallName(absl::string_view event);

// Adds a kernel, copy or memset to `out`. `span` has the event's times and
// correlation id. It is nullopt if the times are invalid, and the event is then
// only counted as an invalid GPU record.
void AddWork(const std::optional<format::Span>& span,
             const format::StreamId& stream, absl::string_view name,
             const Details& details, NameTable& names, in_memory::Trace& out);

}  // namespace gpuprof::reader::xplane

#endif  // GPUPROF_LIB_READER_IMPORT_XPLANE_GPU_WORK_H_
