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

inline constexpr char kCpuSampleSource[] = "cpu-samples";
inline constexpr char kOsSource[] = "os";
inline constexpr char kMetricsSource[] = "metrics";
inline constexpr char kGpuSampleSource[] = "gpu-samples";
inline constexpr char kPcSampleSource[] = "pc-samples";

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

  uint32_t caller = kNoId;
  NameId binary = kNoId;
  NameId build_id = kNoId;
  uint64_t address = 0;
  NameId function = kNoId;
  NameId line = kNoId;
};

struct StackSample {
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
  uint32_t tid = 0;
  NameId thread_name = kNoId;
  uint32_t frame = kNoId;
  bool cut = false;
  uint32_t count = 1;
  int64_t cpu_ns = 0;
  // Only the reader sets it. `frame` is then always one of these.
  std::shared_ptr<const std::vector<Frame>> frames;
};

struct OsCall {
  Span span;
  NameId name = 0;
  uint32_t tid = 0;
};

struct HwCounterSample {
  Span span;
  uint32_t device = kNoId;
  NameId kernel = kNoId;
  std::vector<std::pair<NameId, double>> values;
};

struct Stall {
  Span span;
  uint32_t device = kNoId;
  NameId kernel = 0;
  NameId line = kNoId;
  NameId reason = 0;
  uint64_t samples = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_PROBES_H_
