// Sorting helpers for visiting the records of an in_memory::Trace by time or by
// correlation id without moving them.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_ORDER_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_ORDER_H_

#include <cstdint>
#include <deque>
#include <numeric>
#include <tuple>
#include <vector>

#include "absl/algorithm/container.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::in_memory {

// Returns the indices of `records`, stably sorted by key(record). A stable sort
// of the records themselves would need 50% more memory.
template <typename Record, typename Key>
std::vector<uint32_t> SortedIndices(const std::deque<Record>& records,
                                    Key key) {
  std::vector<uint32_t> indices(records.size());
  std::iota(indices.begin(), indices.end(), 0);
  const auto less = [&](uint32_t a, uint32_t b) {
    return key(records[a]) < key(records[b]);
  };
  if (!absl::c_is_sorted(indices, less)) absl::c_stable_sort(indices, less);
  return indices;
}

// Orders host events by begin time, then by kind, and then longest first, so
// that a scope (a named interval on a thread) comes before the scopes nested in
// it.
inline auto HostSortKey(const Trace::HostEvent& event) {
  return std::tuple(event.begin_ns, event.kind, -event.end_ns);
}

}  // namespace gpuprof::reader::in_memory

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_ORDER_H_
