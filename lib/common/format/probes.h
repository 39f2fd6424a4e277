// The records that say why something is slow: samples, blocking calls and
// hardware counters. proto/trace.proto explains the fields.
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

// A deeper stack is cut. Inlined functions may make it deeper on reading.
inline constexpr size_t kMaxFrames = 1024;

// Stands in for the build id of a binary without one.
inline std::string StampOf(const struct stat& file) {
  return absl::StrCat("stamp ", file.st_size, " ", file.st_mtim.tv_sec,
                      absl::Dec(file.st_mtim.tv_nsec, absl::kZeroPad9));
}

// A recorder gives the binary and the address. A reader gives the function.
struct Frame {
  bool operator==(const Frame&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Frame& frame) {
    return Hash::combine(std::move(hash), frame.caller, frame.binary,
                         frame.address, frame.function, frame.line);
  }

  GPUPROF_FIELD_PLUS_ONE(1, uint32_t, caller) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(2, NameId, binary) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(3, NameId, build_id) = kNoId;
  GPUPROF_FIELD(4, uint64_t, address) = 0;
  GPUPROF_FIELD_PLUS_ONE(5, NameId, function) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(6, NameId, line) = kNoId;
};

struct StackSample {
  static constexpr bool kKeptWithTotals = true;  // See RecordChunk.

  // When reading: its frames, outermost first.
  [[nodiscard]] std::vector<const Frame*> Inwards() const {
    std::vector<const Frame*> stack;
    for (uint32_t at = frame; at != kNoId; at = stack.back()->caller) {
      stack.push_back(&(*frames)[at]);
    }
    std::reverse(stack.begin(), stack.end());
    return stack;
  }

  Span span;
  GPUPROF_FIELD(3, uint32_t, tid) = 0;
  GPUPROF_FIELD_PLUS_ONE(4, NameId, thread_name) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(5, uint32_t, frame) = kNoId;
  GPUPROF_FIELD(6, bool, cut) = false;
  GPUPROF_FIELD(7, uint32_t, count) = 1;
  GPUPROF_FIELD(8, int64_t, cpu_ns) = 0;
  // Only the reader sets it. `frame` is then always one of these.
  std::shared_ptr<const std::vector<Frame>> frames;
};

struct OsCall {
  static constexpr bool kKeptWithTotals = true;  // See RecordChunk.

  Span span;
  GPUPROF_FIELD(3, NameId, name) = 0;
  GPUPROF_FIELD(4, uint32_t, tid) = 0;
};

struct HwCounterSample {
  static constexpr bool kKeptWithTotals = true;  // See RecordChunk.

  Span span;
  GPUPROF_FIELD(3, uint32_t, device) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(4, NameId, kernel, kKernelName) = kNoId;
  std::vector<std::pair<NameId, double>> values;
};

struct Stall {
  static constexpr bool kKeptWithTotals = true;  // See RecordChunk.

  Span span;
  GPUPROF_FIELD(3, uint32_t, device) = kNoId;
  GPUPROF_FIELD(4, NameId, kernel, kKernelName) = 0;
  GPUPROF_FIELD_PLUS_ONE(5, NameId, line) = kNoId;
  GPUPROF_FIELD(6, NameId, reason) = 0;
  GPUPROF_FIELD(7, uint64_t, samples) = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_PROBES_H_
