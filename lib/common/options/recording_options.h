// Parses the options that select what is recorded (`trace`, `detail_ranks`) and
// when (`steps`, `capture`). Each Parse function returns nullopt for invalid
// text.
#ifndef GPUPROF_LIB_COMMON_OPTIONS_RECORDING_OPTIONS_H_
#define GPUPROF_LIB_COMMON_OPTIONS_RECORDING_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "gpuprof/options.hpp"

namespace gpuprof::common {

// The event sources that the option `trace` can name, as bits of a mask.
enum Traced : uint32_t {
  kCuda = 1,
  kNvtx = 2,
  kOpenMp = 4,
  kOpenAcc = 8,
  kOpenCl = 16,
  kMpi = 32,
  kKokkos = 64,
  kPython = 128,           // The stacks of Python's threads.
  kTracedByDefault = 255,  // All of the above.
  kOs = 256,               // Blocking calls of the C library.
  kItt = 512,              // Intel's Instrumentation and Tracing Technology.
};

// Parses a list such as "cuda,nvtx" into a mask of Traced bits. Empty text
// gives kTracedByDefault.
std::optional<uint32_t> ParseTraced(absl::string_view text);
// The mask of the sources to record: those in `trace`, plus NVTX if `capture`
// waits for a named range, which may come from NVTX.
uint32_t TracedSources(const Options& options);
inline bool IsTraced(const Options& options, Traced source) {
  return (TracedSources(options) & source) != 0;
}
// Like IsTraced, but reads GPUPROF_TRACE and GPUPROF_CAPTURE directly, for use
// before the options have been parsed.
bool IsTracedByEnvironment(Traced source);

// Whether CPU sampling or OS call tracing is on. A process then has something
// to record even if it never calls CUDA, MPI or another traced API.
inline bool SamplesCpuOrTracesOs(const Options& options) {
  return options.sample_cpu || IsTraced(options, kOs);
}

// Whether this rank records every event and not just sums per flush interval
// ("totals"), according to the option `detail_ranks`, which is "all" (or
// empty), "none", or a list of ranks such as "0-7". For a process without a
// rank, or an empty list, the option `detail` decides.
bool KeepsDetail(const Options& options, std::optional<uint32_t> rank);
// Whether `text` is a valid value of the option `detail_ranks`.
bool IsDetailRanks(absl::string_view text);

// Returns the level that `rules`, a value of the option `domains` such as
// "solver=3,io=off", gives to `domain`. Returns nullopt if the rules are
// invalid. It does not call malloc.
std::optional<uint32_t> LevelIn(absl::string_view rules,
                                absl::string_view domain);

// Parses the option `metadata`, such as "commit=9f37045,deck=sedov.in". A part
// without "=" continues the previous value.
std::optional<std::vector<std::pair<std::string, std::string>>> ParseMetadata(
    absl::string_view text);

// The parsed option `steps`: record the iterations [first, end) of the
// program's main loop, which the program delimits with gpuprof_step().
struct Steps {
  uint64_t first = 0;
  uint64_t end = UINT64_MAX;
};
std::optional<Steps> ParseSteps(absl::string_view text);

// The parsed option `capture`: which events turn recording on and off.
struct Capture {
  // kCudaProfiler follows cudaProfilerStart and cudaProfilerStop, kApi follows
  // gpuprof::start and gpuprof::stop, and kRange records while the scope or
  // NVTX range named in `range` is open. With kNone, no event does so.
  enum Kind { kNone, kCudaProfiler, kApi, kRange };

  static std::optional<Capture> Parse(absl::string_view text);

  Kind kind = kNone;
  std::string range;  // For kRange: NAME or NAME@DOMAIN.
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OPTIONS_RECORDING_OPTIONS_H_
