// Events as viewers want them: each whole, in a lane, on the job's one clock.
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

struct Track {
  enum Kind : uint8_t {
    kScopes,
    kCalls,
    kRanges,
    kOpenMp,
    kStream,
    kMemory,
    kCounter
  };

  [[nodiscard]] bool of_thread() const { return kind <= kOpenMp; }
  [[nodiscard]] bool has_values() const { return kind >= kMemory; }

  bool operator==(const Track&) const = default;
  // A thread's lanes stand together.
  auto operator<=>(const Track& other) const {
    const auto key = [](const Track& lane) {
      return std::tuple(std::max(lane.kind, kOpenMp), lane.device, lane.id,
                        lane.context, lane.kind);
    };
    return key(*this) <=> key(other);
  }

  Kind kind = kScopes;
  uint32_t id = 0;  // The thread, the stream, or the name of the values.
  uint32_t device = format::kNoId;
  uint32_t context = format::kNoId;
};

struct Slice {
  enum Kind : uint8_t {
    kScope,
    kRange,
    kOpenMp,
    kCall,
    kKernel,
    kCopy,
    kGraph,
    // These take no time.
    kMark,
    kStep,
    kCounter,
    kMemory,
  };
  static constexpr const char* kKindNames[] = {
      "scope", "range", "openmp", "call",    "kernel", "copy",
      "graph", "mark",  "step",   "counter", "memory"};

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
  [[nodiscard]] bool is_gpu_work() const { return lane.kind == Track::kStream; }

  Track lane;
  Kind kind = kScope;
  bool open = false;  // It never ended, and lasts until it was last seen.
  format::NameId name = 0;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // From 1 in each process. A scope's is above its parent's.
  uint64_t serial = 0;
  bool communicates = false;  // It is a kernel that does.
  bool launches = false;      // It is a call that launched GPU work.
  int64_t correlation = 0;
  // Of a scope.
  uint64_t parent = 0;
  int64_t self_ns = 0;
  uint32_t depth = 0;
  uint32_t step = format::kNoId;  // Its number, if it is another tool's step.
  uint32_t end_tid = 0;  // The thread that ended a range, or set a counter.
  // A number is a counter's value, a graph's id, or that given to a scope.
  std::variant<std::monostate, int64_t, double, Launch, Copy> detail;
};

using Exchanges = absl::Span<const format::CommEvent>;

// What a call of MPI or NCCL moved, if it moved any and that is known.
std::optional<uint64_t> BytesOf(Exchanges exchanges);

struct SlicedProcess {
  // As in "rank 3 (node7)". Zeros fill the rank up to `digits`.
  [[nodiscard]] std::string Title(int digits = 1) const;
  [[nodiscard]] std::string TitleOf(const Track& lane) const;

  size_t index = 0;  // In the order of the ranks.
  format::Process process;
  const reader::NameTable& names;
  int64_t offset_ns = 0;  // What has been added to its times.
  // These are whole only at its end.
  std::map<uint32_t, std::string> threads;
  std::map<uint32_t, format::NameId> streams;
  std::map<uint32_t, format::Device> devices;
};

class SliceSink {
 public:
  virtual ~SliceSink() = default;

  // `process` lasts until EndProcess returns.
  virtual void BeginProcess(const SlicedProcess& /*process*/) {}
  // In no order, but that the values of one thread's counter are in theirs.
  virtual void Add(const Slice& slice, Exchanges exchanges) = 0;
  virtual void EndProcess(const reader::ProcessSummary& /*summary*/) {}
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_SLICE_H_
