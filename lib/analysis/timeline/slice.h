// The timeline model that the HTML page and the exports share. A Track is one
// horizontal lane of the timeline, such as a thread's scopes or a GPU stream. A
// Slice is a complete event on a track, with its start and duration on the
// job's common time axis (job_axis.h). Slicer makes the slices.
//
// Scopes nest on their thread. Ranges need not nest, and may end on another
// thread.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_SLICE_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_SLICE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <variant>

#include "absl/types/span.h"
#include "reader/model/model.h"

namespace gpuprof::analysis {

// Identifies one track of a process's timeline.
struct Track {
  enum Kind : uint8_t {
    // The tracks of a thread.
    kScopes,
    kCalls,
    kRanges,
    kOpenMp,
    kStream,  // A GPU stream.
    // Tracks that plot a value over time.
    kMemory,
    kCounter
  };

  [[nodiscard]] bool is_thread() const { return kind <= kOpenMp; }
  [[nodiscard]] bool has_values() const { return kind >= kMemory; }

  bool operator==(const Track&) const = default;
  // The order keeps the tracks of one thread adjacent: the max() gives their
  // four kinds the same first key.
  auto operator<=>(const Track& other) const {
    const auto key = [](const Track& track) {
      return std::tuple(std::max(track.kind, kOpenMp), track.device, track.id,
                        track.context, track.kind);
    };
    return key(*this) <=> key(other);
  }

  Kind kind = kScopes;
  // A thread id, a stream id, or the NameId index of the plotted value.
  uint32_t id = 0;
  uint32_t device = format::kNoId;
  uint32_t context = format::kNoId;
};

// An interval or an instant on a track.
struct Slice {
  enum Kind : uint8_t {
    kScope,
    kRange,
    kOpenMp,
    kCall,  // A GPU API call.
    kKernel,
    kCopy,
    kGraph,
    // The remaining kinds are instants.
    kMark,
    kStep,
    kCounter,
    kMemory,
    kStepEnd,  // The end of a thread's last step.
  };
  static constexpr const char* kKindNames[] = {
      "scope", "range", "openmp", "call",    "kernel", "copy",
      "graph", "mark",  "step",   "counter", "memory", "step_end"};

  // The launch configuration of a kernel.
  struct Launch {
    std::array<uint32_t, 3> grid;
    std::array<uint32_t, 3> block;
    uint32_t registers_per_thread;
    uint32_t shared_bytes;
  };
  struct Copy {
    format::CopyKind kind;
    std::optional<uint64_t> bytes;
    format::MemoryKind source_memory;
    format::MemoryKind destination_memory;
    uint32_t source_device;
    uint32_t destination_device;
  };

  [[nodiscard]] int64_t end_ns() const { return start_ns + duration_ns; }
  [[nodiscard]] bool is_instant() const { return kind >= kMark; }
  [[nodiscard]] bool is_gpu_work() const {
    return track.kind == Track::kStream;
  }

  Track track;
  Kind kind = kScope;
  // The slice was not seen to end, and lasts until it was last seen.
  bool open = false;
  format::NameId name = 0;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // An id that is unique in the process, counting from 1. A scope's serial is
  // greater than its parent's.
  uint64_t serial = 0;
  bool communicates = false;  // A communication kernel, such as NCCL's.
  bool launches = false;      // An API call that launched GPU work.
  int64_t correlation = 0;    // Links an API call to its GPU work.
  uint64_t parent = 0;        // The enclosing scope's serial, or 0.
  int64_t self_ns = 0;        // The duration minus that of the child scopes.
  uint32_t depth = 0;         // The number of enclosing scopes.
  // The step number, if this scope is a step (an iteration of the main loop).
  // Only other tools' traces record steps as scopes.
  uint32_t step = format::kNoId;
  uint32_t end_tid = 0;  // The thread that ended a range or set a counter.
  // A kernel has a Launch and a copy has a Copy. A number is a counter's value,
  // the bytes in use for kMemory, a CUDA graph's id, or the value that the
  // program attached to a scope or range.
  std::variant<std::monostate, int64_t, double, Launch, Copy> detail;
  // The named arguments of a scope, range or mark. They are valid only during
  // the call that passes the slice.
  absl::Span<const format::Argument> arguments;
};

// The communication events of a slice that is an MPI or NCCL call.
using CommEvents = absl::Span<const format::CommEvent>;

// Returns the bytes that a call moved, or nullopt if none or unknown.
std::optional<uint64_t> BytesOf(CommEvents events);

// Describes the process that a sequence of slices belongs to.
struct SlicedProcess {
  // Returns text such as "rank 3 (node7)". The rank is zero-padded to `digits`.
  [[nodiscard]] std::string Title(int digits = 1) const;
  [[nodiscard]] std::string TitleOf(const Track& track) const;

  size_t index = 0;  // The position in JobAxis::processes.
  format::Process process;
  const reader::NameTable& names;
  int64_t offset_ns = 0;  // Already added to the times of its slices.
  // Thread names, stream names and devices by id. Complete only in
  // EndProcess().
  std::map<uint32_t, std::string> threads;
  std::map<uint32_t, format::NameId> streams;
  std::map<uint32_t, format::Device> devices;
};

// Receives the slices of one process after another.
class SliceSink {
 public:
  virtual ~SliceSink() = default;

  // `process` stays valid until EndProcess() returns.
  virtual void BeginProcess(const SlicedProcess& /*process*/) {}
  // Slices arrive in no particular order, except that the values that one
  // thread gave to a counter are in time order.
  virtual void Add(const Slice& slice, CommEvents events) = 0;
  virtual void EndProcess(const reader::ProcessSummary& /*summary*/) {}
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_SLICE_H_
