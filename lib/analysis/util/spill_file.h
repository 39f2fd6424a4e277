// One temporary file for the whole process, for data that does not fit in
// memory. It is created in $TMPDIR and unlinked at once, so nothing is left
// behind. All functions are thread-safe.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_SPILL_FILE_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_SPILL_FILE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"

namespace gpuprof::analysis {

// Appends the bytes to the file, and returns their offset.
absl::StatusOr<uint64_t> Spill(const void* data, size_t size);
// Reads back bytes that Spill() has written.
absl::Status ReadSpilled(uint64_t offset, void* data, size_t size);
// The offset that the next Spill() would return.
uint64_t SpilledBytes();
// Frees the disk space of the bytes before `offset`.
void DiscardSpilledBefore(uint64_t offset);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_SPILL_FILE_H_
