// Accesses activity records independently of the CUPTI version that wrote them
// and of the headers used for the build. This works because each version of a
// record struct begins with the fields of the previous version.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_LAYOUT_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_LAYOUT_H_

#include <optional>

#include "common/format/records.h"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

// Casts a record to its struct. `Record` must be CUDA 12.0's version of it.
template <typename Record>
const Record& As(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

// What the records of kernels, copies, memsets and whole graphs have in common.
struct WorkRecord {
  format::StreamId stream_id;
  uint64_t start = 0;  // On CUPTI's clock, as is `end`.
  uint64_t end = 0;    // Zero until the work has ended.
  uint32_t correlation = 0;
  uint32_t graph = 0;  // Zero unless a graph launched the work.
  bool is_kernel = false;
  const char* kernel_name = nullptr;
};
// Returns nullopt if the record is not GPU work.
std::optional<WorkRecord> AsWork(const CUpti_Activity& record);

// Whether CUPTI has finished writing a record in a buffer that it still holds.
// Only for records that are not GPU work.
bool IsFilledIn(const CUpti_Activity& record);

// The functions below read fields that later CUPTI versions appended.

// Frees the memory that CUPTI allocated for the record and left to the client.
// Call it exactly once for each record, after reading or discarding it.
void FreeOwnedParts(const Api& api, const CUpti_Activity& record);
// False for a query, such as cudaStreamQuery, that found its stream or event
// still busy.
bool Succeeded(const Api& api, const CUpti_ActivitySynchronization& sync);
// Returns the device, context and stream of the graph's first node, or of its
// last node if the first ran on the host. Returns nullopt if both did.
std::optional<format::StreamId> StreamIdOfGraph(
    const Api& api, const CUpti_ActivityGraphTrace& graph);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_LAYOUT_H_
