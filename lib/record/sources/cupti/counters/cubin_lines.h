// Maps a GPU instruction address from PC sampling to its source line, using the
// line tables in the cubins that the program loads.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_CUBIN_LINES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_CUBIN_LINES_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "record/sources/cupti/counters/counter_api.h"

namespace gpuprof::cupti {

// The PC sampler calls Add for each module that is loaded, and LineOf for each
// sampled address.
class CubinLines {
 public:
  explicit CubinLines(const CounterApi& api) : api_(api) {}

  // Keeps a copy of the cubin if it has line tables, up to 256 MiB in total.
  // Thread-safe.
  void Add(absl::string_view cubin);
  // Returns a location such as "solver.cu:12", or "" if it is unknown.
  // `checksum` is the cubin's CRC, and `offset` is relative to the function.
  // The result is valid until the next call, and calls must not be concurrent.
  const std::string& LineOf(uint64_t checksum, const char* function,
                            uint64_t offset);

 private:
  const CounterApi& api_;
  std::mutex mutex_;  // Guards cubins_ and bytes_.
  // By CRC. Entries are never removed, so they can be read without the lock.
  std::map<uint64_t, std::string> cubins_;
  size_t bytes_ = 0;
  // Caches the results of LineOf.
  absl::flat_hash_map<std::tuple<uint64_t, std::string, uint64_t>, std::string>
      lines_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_CUBIN_LINES_H_
