// The options that choose what is recorded, and when.
#ifndef GPUPROF_LIB_COMMON_OPTIONS_RECORDING_OPTIONS_H_
#define GPUPROF_LIB_COMMON_OPTIONS_RECORDING_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "gpuprof/options.hpp"

namespace gpuprof::common {

enum Traced : uint32_t {
  kCuda = 1,
  kNvtx = 2,
  kOpenMp = 4,
  kOpenAcc = 8,
  kOpenCl = 16,
  kMpi = 32,
  kUsuallyTraced = 63,
  kOs = 64,
};

// Returns the sum of those named. The empty text names all but kOs.
std::optional<uint32_t> ParseTraced(absl::string_view text);
// Waiting for a range needs NVTX, whatever `trace` says.
uint32_t AllTraced(const Options& options);
inline bool Traces(const Options& options, Traced what) {
  return (AllTraced(options) & what) != 0;
}
// The same, for the time before the options are read.
bool VariablesAskFor(Traced what);

// Whether a process has something to record even if it makes no events.
inline bool WatchesThreads(const Options& options) {
  return options.sample_cpu || Traces(options, kOs);
}

// By the option detail_ranks. A process without a rank does.
bool KeepsDetail(const Options& options, std::optional<uint32_t> rank);
bool IsDetailRanks(absl::string_view text);

struct Steps {
  uint64_t first = 0;
  uint64_t end = UINT64_MAX;
};
std::optional<Steps> ParseSteps(absl::string_view text);

struct Capture {
  enum Kind { kNone, kCudaProfiler, kApi, kRange };

  static std::optional<Capture> Parse(absl::string_view text);

  Kind kind = kNone;
  std::string range;  // NAME or NAME@DOMAIN.
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OPTIONS_RECORDING_OPTIONS_H_
