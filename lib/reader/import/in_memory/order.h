// Goes through a loaded trace's records in another order than they lie in.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_ORDER_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_ORDER_H_

#include <cstdint>
#include <deque>
#include <numeric>
#include <tuple>
#include <vector>

#include "absl/algorithm/container.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::loaded {

// Sorts places instead of the records, which would take half their size again.
template <typename Record, typename Key>
std::vector<uint32_t> OrderOf(const std::deque<Record>& records, Key key) {
  std::vector<uint32_t> places(records.size());
  std::iota(places.begin(), places.end(), 0);
  const auto less = [&](uint32_t a, uint32_t b) {
    return key(records[a]) < key(records[b]);
  };
  if (!absl::c_is_sorted(places, less)) absl::c_stable_sort(places, less);
  return places;
}

inline auto OrderOfHost(const Trace::HostEvent& event) {
  return std::tuple(event.begin_ns, event.kind, -event.end_ns);
}

}  // namespace gpuprof::reader::loaded

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_ORDER_H_
