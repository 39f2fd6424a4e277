// Finds the source line of an instruction on the GPU.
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

class CubinLines {
 public:
  explicit CubinLines(const CounterApi& api) : api_(api) {}

  // Keeps a copy, up to a limit. Any thread may call it.
  void Add(absl::string_view cubin);
  // As in "solver.cu:12", or empty. One caller at a time.
  const std::string& LineOf(uint64_t checksum, const char* function,
                            uint64_t offset);

 private:
  const CounterApi& api_;
  std::mutex mutex_;
  std::map<uint64_t, std::string> cubins_;  // None is ever removed.
  size_t bytes_ = 0;
  absl::flat_hash_map<std::tuple<uint64_t, std::string, uint64_t>, std::string>
      lines_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_CUBIN_LINES_H_
