// Reads records whichever library wrote them and whichever headers are compiled
// in. Every version of a record begins with the fields of the one before.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_LAYOUT_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_LAYOUT_H_

#include <optional>

#include "common/format/records.h"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

// `Record` must be the version of CUDA 12.0.
template <typename Record>
const Record& As(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

// What the records of kernels, copies, memsets and whole graphs have in common.
struct WorkRecord {
  format::StreamId place;
  uint64_t start = 0;
  uint64_t end = 0;  // Zero until the work has ended.
  uint32_t correlation = 0;
  uint32_t graph = 0;
  bool is_kernel = false;
  const char* kernel_name = nullptr;
};
std::optional<WorkRecord> AsWork(const CUpti_Activity& record);

// For a record of any other kind in a buffer that CUPTI still holds: whether
// CUPTI has filled it in.
bool IsFilledIn(const CUpti_Activity& record);

// These need fields that later versions have appended.

// Once for each record, when it has been read or is thrown away.
void FreeOwnedParts(const Api& api, const CUpti_Activity& record);
// False for a query that found its stream or event still busy.
bool Succeeded(const Api& api, const CUpti_ActivitySynchronization& sync);
// That of its first node or else its last. None if both ran on the host.
std::optional<format::StreamId> PlaceOfGraph(
    const Api& api, const CUpti_ActivityGraphTrace& graph);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_LAYOUT_H_
