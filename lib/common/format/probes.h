// The records that help to explain why code is slow: CPU stack samples,
// blocking OS calls, GPU hardware counters and PC samples. records.h explains
// the conventions, and proto/trace.proto is the reference for the fields.
//
// A record type that declares kKeptWithTotals is stored even in a summary,
// which otherwise has only sums of events (totals.h).
#ifndef GPUPROF_LIB_COMMON_FORMAT_PROBES_H_
#define GPUPROF_LIB_COMMON_FORMAT_PROBES_H_

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/format/records.h"

namespace gpuprof::format {

// The recorder truncates deeper stacks. A stack can grow beyond this when the
// reader expands inlined functions.
inline constexpr size_t kMaxFrames = 1024;

// Identifies a binary that has no GNU build id, by its size and mtime.
inline std::string FallbackBuildId(const struct stat& file) {
  return absl::StrCat("stamp ", file.st_size, " ", file.st_mtim.tv_sec,
                      absl::Dec(file.st_mtim.tv_nsec, absl::kZeroPad9));
}

// One stack frame, as a node in a tree of call stacks. The recorder sets
// `binary`, `build_id` and `address`. The reader symbolizes the address into
// `function` and `line`.
struct Frame {
  bool operator==(const Frame&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Frame& frame) {
    return Hash::combine(std::move(hash), frame.caller, frame.binary,
                         frame.address, frame.function, frame.line);
  }

  GPUPROF_FIELD_PLUS_ONE(1, uint32_t, caller) = kNoId;  // Index of a Frame.
  GPUPROF_FIELD_PLUS_ONE(2, NameId, binary) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(3, NameId, build_id) = kNoId;
  GPUPROF_FIELD(4, uint64_t, address) = 0;
  GPUPROF_FIELD_PLUS_ONE(5, NameId, function) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(6, NameId, line) = kNoId;
};

// Returns the frame `innermost` and its callers, outermost first.
inline std::vector<const Frame*> CallStackOf(const std::vector<Frame>& frames,
                                             uint32_t innermost) {
  std::vector<const Frame*> stack;
  for (uint32_t at = innermost; at != kNoId; at = stack.back()->caller) {
    stack.push_back(&frames[at]);
  }
  std::reverse(stack.begin(), stack.end());
  return stack;
}

// The call stack of a running thread, from the CPU sampler.
struct StackSample {
  static constexpr bool kKeptWithTotals = true;

  // Returns the sample's frames, outermost first. Requires `frames`.
  [[nodiscard]] std::vector<const Frame*> CallStack() const {
    return CallStackOf(*frames, frame);
  }

  Span span;
  GPUPROF_FIELD(3, uint32_t, tid) = 0;
  GPUPROF_FIELD_PLUS_ONE(4, NameId, thread_name) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(5, uint32_t, frame) = kNoId;  // The innermost Frame.
  GPUPROF_FIELD(6, bool, cut) = false;  // The outer frames are missing.
  // How many sampling intervals the sample represents.
  GPUPROF_FIELD(7, uint32_t, count) = 1;
  // The total length of those intervals, or 0 if unknown.
  GPUPROF_FIELD(8, int64_t, cpu_ns) = 0;
  // The table that `frame` and Frame::caller index. Only the reader sets it,
  // and `frame` is then always a valid index.
  std::shared_ptr<const std::vector<Frame>> frames;
};

// The stack of a Python thread, whether it runs or waits. PythonSamples in
// proto/trace.proto describes the fields.
struct PythonSample {
  // A summary keeps the samples that represent at least this much time.
  static constexpr int64_t kMinNsWithTotals = 1'000'000'000;

  [[nodiscard]] std::vector<const Frame*> CallStack() const {
    return CallStackOf(*frames, frame);
  }

  Span span;
  GPUPROF_FIELD(3, uint32_t, tid) = 0;
  GPUPROF_FIELD_PLUS_ONE(4, uint32_t, frame) = kNoId;
  GPUPROF_FIELD(5, int64_t, wall_ns) = 0;
  GPUPROF_FIELD_PLUS_ONE(6, NameId, line) = kNoId;
  GPUPROF_FIELD(7, bool, waits_for_gil) = false;
  GPUPROF_FIELD_PLUS_ONE(8, NameId, gil_holder) = kNoId;
  std::shared_ptr<const std::vector<Frame>> frames;  // As in StackSample.
};

// A call of a C library function that may block, such as read().
struct OsCall {
  static constexpr bool kKeptWithTotals = true;

  Span span;
  GPUPROF_FIELD(3, NameId, name) = 0;
  GPUPROF_FIELD(4, uint32_t, tid) = 0;
};

// The hardware counters of one kernel launch or, if `kernel` is kNoId, of the
// whole GPU during the span.
struct HwCounterSample {
  static constexpr bool kKeptWithTotals = true;

  Span span;
  GPUPROF_FIELD(3, uint32_t, device) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(4, NameId, kernel, kKernelName) = kNoId;
  std::vector<std::pair<NameId, double>> values;  // By metric name.
};

// A result of PC sampling: how many samples found a warp of `kernel` stalled
// for `reason` at the source line `line`.
struct Stall {
  static constexpr bool kKeptWithTotals = true;

  Span span;
  GPUPROF_FIELD(3, uint32_t, device) = kNoId;
  GPUPROF_FIELD(4, NameId, kernel, kKernelName) = 0;
  GPUPROF_FIELD_PLUS_ONE(5, NameId, line) = kNoId;
  GPUPROF_FIELD(6, NameId, reason) = 0;
  GPUPROF_FIELD(7, uint64_t, samples) = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_PROBES_H_
