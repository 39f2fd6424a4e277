// The one temporary file of this process, for what does not fit in memory. It
// has no name, so nothing is left behind. Any thread may use it.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_SPILL_FILE_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_SPILL_FILE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"

namespace gpuprof::analysis {

// Returns where the bytes went.
absl::StatusOr<uint64_t> Spill(const void* data, size_t size);
absl::Status ReadSpilt(uint64_t offset, void* data, size_t size);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_SPILL_FILE_H_
