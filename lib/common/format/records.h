// The rows of proto/trace.proto as plain structs: what the recorder is handed
// and what the reader hands on. The schema explains the fields.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/format/fields.h"
#include "common/format/ids.h"
#include "common/format/losses.h"
#include "common/format/source_status.h"

namespace gpuprof::format {

struct NcclSplit {
  GPUPROF_FIELD(1, uint64_t, communicator, kFixed64) = 0;
  GPUPROF_FIELD(2, uint64_t, parent, kFixed64) = 0;
  GPUPROF_FIELD(3, uint32_t, parent_size) = 0;
  GPUPROF_FIELD(4, uint32_t, parent_rank) = 0;
  GPUPROF_FIELD(5, int32_t, color, kZigZag) = 0;
  GPUPROF_FIELD(6, int32_t, key, kZigZag) = 0;
};

struct Process {
  GPUPROF_FIELD(1, uint32_t, pid) = 0;
  GPUPROF_FIELD(2, std::string, host);
  GPUPROF_FIELD(3, std::string, program);
  GPUPROF_FIELD(4, std::optional<uint32_t>, rank);
  GPUPROF_FIELD(5, std::optional<uint32_t>, world_size);
  GPUPROF_FIELD(6, std::optional<uint32_t>, local_rank);
  GPUPROF_FIELD(7, int64_t, start_ns) = 0;
  GPUPROF_FIELD(8, bool, ring) = false;
  GPUPROF_FIELD(9, bool, rotated) = false;
  GPUPROF_FIELD(10, std::string, name);
  GPUPROF_FIELD(11, uint64_t, first_step) = 0;
  GPUPROF_FIELD(12, bool, totals_only) = false;
  GPUPROF_FIELD(13, bool, communicates) = false;
  uint64_t run = 0;                            // Stands in the chunks' headers.
  GPUPROF_FIELD(14, bool, converted) = false;  // From another tool's trace.
  // Only the reader sets it. A host's processes then have the same clock.
  bool recorded_by_gpuprof = false;
  GPUPROF_FIELD(15, std::vector<NcclSplit>, nccl_splits);
};

struct Window {
  GPUPROF_FIELD(1, uint32_t, index) = 0;
  GPUPROF_FIELD(2, int64_t, start_ns) = 0;
  GPUPROF_FIELD(3, int64_t, earlier_ns) = 0;
  GPUPROF_FIELD(4, bool, closed) = false;
  GPUPROF_FIELD(5, bool, cut_short) = false;
};

struct ClockPair {
  GPUPROF_FIELD(1, int64_t, trace_ns) = 0;
  GPUPROF_FIELD(2, int64_t, unix_ns) = 0;
};

enum class EventKind : uint8_t {
  kScopeEnd,
  kScopeBegin,
  kScopeBeginInteger,
  kScopeBeginReal,
  kScopeAbandon,
  kCounter,
  kMark,
  kStep,
  kScopeMoved,
  kCommEvent,
  kStepBegin,
  kStepEnd,
  kGap,
};

enum class LabelOrigin : uint32_t {
  kNvtx,
  kOpenMp,
  kOpenAcc,
  kMpi,
  kLast = kMpi
};

struct Label {
  GPUPROF_FIELD(2, LabelOrigin, origin) = LabelOrigin::kNvtx;
  GPUPROF_FIELD(3, std::string, domain);
  GPUPROF_FIELD(4, std::string, category);
  GPUPROF_FIELD(5, std::optional<uint32_t>, color);
  GPUPROF_FIELD(6, std::string, file);
  GPUPROF_FIELD(7, uint32_t, line) = 0;
  GPUPROF_FIELD(8, uint64_t, address) = 0;
  GPUPROF_FIELD(9, std::string, build_id);
};

struct Range {
  enum Flag : uint32_t { kHasInteger = 1, kHasReal = 2, kBeganAsScope = 4 };

  int64_t id = 0;
  int64_t begin_ns = 0;
  NameId name = 0;
  uint32_t tid = 0;
  uint32_t end_tid = 0;  // Zero while open.
  int64_t duration_ns = 0;
  uint32_t flags = 0;
  int64_t number = 0;
  // Only the reader sets these.
  bool gpu_recorded = false;  // At the time.
  bool of_openmp = false;
};

struct Span {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  int64_t correlation = 0;

  [[nodiscard]] int64_t end_ns() const { return start_ns + duration_ns; }
};

struct StreamId {
  GPUPROF_FIELD(1, uint32_t, device) = kNoId;
  GPUPROF_FIELD(2, uint32_t, context) = kNoId;
  GPUPROF_FIELD(3, uint32_t, stream) = kNoId;
};

enum class Vendor { kNvidia, kAmd };

struct Device {
  GPUPROF_FIELD(1, uint32_t, id) = 0;
  GPUPROF_FIELD(2, std::string, uuid);
  GPUPROF_FIELD(3, std::string, name);
  GPUPROF_FIELD(4, bool, cuda_visible) = false;
  GPUPROF_FIELD(5, uint32_t, compute_major) = 0;
  GPUPROF_FIELD(6, uint32_t, compute_minor) = 0;
  GPUPROF_FIELD(7, uint64_t, memory_bytes) = 0;
  GPUPROF_FIELD(8, uint64_t, memory_kb_per_s) = 0;
  GPUPROF_FIELD(9, uint32_t, multiprocessors) = 0;
  GPUPROF_FIELD(10, uint32_t, warps_per_multiprocessor) = 0;
  GPUPROF_FIELD(11, uint32_t, blocks_per_multiprocessor) = 0;
  GPUPROF_FIELD(12, uint32_t, registers_per_multiprocessor) = 0;
  GPUPROF_FIELD(13, uint32_t, shared_bytes_per_multiprocessor) = 0;
  // Not stored: gpuprof records these limits only through CUPTI. The readers of
  // other tools' files set the two members where a file says otherwise.
  Vendor vendor = Vendor::kNvidia;
  uint32_t warp_size = 32;
};

struct ApiCall {
  Span span;
  GPUPROF_FIELD(3, NameId, name, kApiName) = 0;
  GPUPROF_FIELD(4, uint32_t, tid) = 0;
  GPUPROF_FIELD(5, uint32_t, result) = 0;
  GPUPROF_FIELD_PLUS_ONE(6, uint32_t, frame) =
      kNoId;            // When recording, a row of the chunk's frames.
  NameId line = kNoId;  // When reading, where the program made it.
};

struct Kernel {
  Span span;
  StreamId place;
  GPUPROF_FIELD(3, NameId, name, kKernelName) = 0;
  std::array<uint32_t, 3> grid = {};
  std::array<uint32_t, 3> block = {};
  GPUPROF_FIELD_AS(4, grid_x, grid[0]);
  GPUPROF_FIELD_AS(5, grid_y, grid[1]);
  GPUPROF_FIELD_AS(6, grid_z, grid[2]);
  GPUPROF_FIELD_AS(7, block_x, block[0]);
  GPUPROF_FIELD_AS(8, block_y, block[1]);
  GPUPROF_FIELD_AS(9, block_z, block[2]);
  GPUPROF_FIELD(10, uint32_t, registers_per_thread) = 0;
  GPUPROF_FIELD(11, uint32_t, static_shared_bytes) = 0;
  GPUPROF_FIELD(12, uint32_t, dynamic_shared_bytes) = 0;
  GPUPROF_FIELD(13, uint32_t, local_bytes_per_thread) = 0;
  GPUPROF_FIELD(14, uint32_t, graph) = 0;
  GPUPROF_FIELD(15, uint64_t, graph_node) = 0;
};

enum class MemoryKind {
  kUnknown,
  kPageable,
  kPinned,
  kDevice,
  kArray,
  kManaged,
  kDeviceStatic,
  kManagedStatic,
  kLast = kManagedStatic
};

enum class CopyKind {
  kUnknown,
  kHtoD,
  kDtoH,
  kHtoA,
  kAtoH,
  kAtoA,
  kAtoD,
  kDtoA,
  kDtoD,
  kHtoH,
  kPtoP,
  kUvmHtoD,
  kUvmDtoH,
  kUvmDtoD,
  kMemset,
  kMap,
  kUnmap,
  kLast = kUnmap
};

inline constexpr const char* kCopyKindNames[] = {
    "Unknown",  "HtoD",     "DtoH",   "HtoA", "AtoH", "AtoA",
    "AtoD",     "DtoA",     "DtoD",   "HtoH", "PtoP", "UVM_HtoD",
    "UVM_DtoH", "UVM_DtoD", "memset", "map",  "unmap"};
static_assert(std::size(kCopyKindNames) ==
              static_cast<size_t>(CopyKind::kUnmap) + 1);

constexpr bool IsCopy(CopyKind kind) { return kind < CopyKind::kMemset; }
constexpr bool StartsOnHost(CopyKind kind) {
  return kind == CopyKind::kHtoD || kind == CopyKind::kHtoA ||
         kind == CopyKind::kHtoH || kind == CopyKind::kUvmHtoD;
}
constexpr bool EndsOnHost(CopyKind kind) {
  return kind == CopyKind::kDtoH || kind == CopyKind::kAtoH ||
         kind == CopyKind::kHtoH || kind == CopyKind::kUvmDtoH;
}

// Two of the causes of a migration.
inline constexpr uint32_t kMovedForTheUser = 1;
inline constexpr uint32_t kEvicted = 4;

struct Copy {
  // What another tool's file did not state.
  enum Doubt : uint32_t { kBytesUnknown = 1, kEndsInferred = 2 };

  static uint32_t DoubtsOf(const std::optional<uint64_t>& size) {
    return size ? 0U : kBytesUnknown;
  }
  [[nodiscard]] bool bytes_known() const {
    return (doubts & kBytesUnknown) == 0;
  }
  // False if the source and destination GPUs had to be inferred.
  [[nodiscard]] bool ends_stated() const {
    return (doubts & kEndsInferred) == 0;
  }

  Span span;
  StreamId place;
  GPUPROF_FIELD(3, CopyKind, kind) = CopyKind::kUnknown;
  GPUPROF_FIELD(4, uint64_t, bytes) = 0;
  GPUPROF_FIELD(5, MemoryKind, source_memory) = MemoryKind::kUnknown;
  GPUPROF_FIELD(6, MemoryKind, destination_memory) = MemoryKind::kUnknown;
  GPUPROF_FIELD(7, uint32_t, source_device) = kNoId;
  GPUPROF_FIELD(8, uint32_t, destination_device) = kNoId;
  GPUPROF_FIELD(9, bool, asynchronous) = false;
  GPUPROF_FIELD(10, uint32_t, graph) = 0;
  GPUPROF_FIELD(11, uint64_t, graph_node) = 0;
  GPUPROF_FIELD(12, uint64_t, address) = 0;
  GPUPROF_FIELD(13, uint32_t, cause) = 0;
  GPUPROF_FIELD(14, uint32_t, doubts) = 0;  // A sum of Doubt flags.
};

struct GraphLaunch {
  Span span;
  StreamId place;
  GPUPROF_FIELD(3, uint32_t, graph) = 0;
};

struct OpenWork {
  enum class State { kUnrecorded, kFirstInStream, kQueued, kLast = kQueued };

  // Until when the GPU is not known to be idle.
  [[nodiscard]] int64_t unknown_until_ns() const {
    return provisional ? INT64_MAX : span.end_ns();
  }

  Span span;
  StreamId place;
  GPUPROF_FIELD(3, State, state) = State::kUnrecorded;
  GPUPROF_FIELD_PLUS_ONE(4, NameId, kernel, kKernelName) = kNoId;
  GPUPROF_FIELD_PLUS_ONE(5, NameId, scope) = kNoId;
  GPUPROF_FIELD(6, bool, provisional) = false;
};

// The same outside a chunk, where names have no ids. An empty name is none.
struct NamedOpenWork {
  OpenWork work;
  std::string kernel;
  std::string scope;
};

enum class SyncKind {
  kUnknown,
  kEventSynchronize,
  kStreamWaitEvent,
  kStreamSynchronize,
  kContextSynchronize,
  kEventRecord,
  kLast = kEventRecord
};

struct Sync {
  Span span;
  StreamId place;
  GPUPROF_FIELD(3, SyncKind, kind) = SyncKind::kUnknown;
  GPUPROF_FIELD(4, uint32_t, event) = kNoId;
};

struct Allocation {
  Span span;
  StreamId place;
  GPUPROF_FIELD(3, bool, is_free) = false;
  GPUPROF_FIELD(4, MemoryKind, memory) = MemoryKind::kUnknown;
  GPUPROF_FIELD(5, uint64_t, address) = 0;
  GPUPROF_FIELD(6, uint64_t, bytes) = 0;
  // Only PyTorch's traces have these. `in_use` is all that its allocator has
  // handed out on the GPU by then.
  GPUPROF_FIELD(7, uint32_t, tid) = 0;
  GPUPROF_FIELD_PLUS_ONE(8, std::optional<uint64_t>, in_use);
};

enum class PageEventKind {
  kUnknown,
  kCpuFault,
  kGpuFault,
  kThrashing,
  kThrottling,
  kRemoteMap,
  kLast = kRemoteMap
};

struct PageEvent {
  Span span;
  GPUPROF_FIELD(3, PageEventKind, kind) = PageEventKind::kUnknown;
  GPUPROF_FIELD(4, uint32_t, device) = kNoId;
  GPUPROF_FIELD(5, uint64_t, address) = 0;
  GPUPROF_FIELD(6, uint64_t, value) = 0;
  GPUPROF_FIELD(7, uint32_t, access) = 0;
  // Of a CPU fault: when recording a row of the chunk's frames, and when
  // reading where that lies.
  GPUPROF_FIELD_PLUS_ONE(8, uint32_t, frame) = kNoId;
  NameId function = kNoId;
  NameId line = kNoId;
};

struct Overhead {
  Span span;
  GPUPROF_FIELD(3, NameId, name) = 0;
  GPUPROF_FIELD(4, uint32_t, tid) = 0;
  GPUPROF_FIELD(5, bool, from_profiling) = false;
};

struct Context {
  GPUPROF_FIELD(1, uint32_t, context) = 0;
  GPUPROF_FIELD(2, uint32_t, device) = 0;
  GPUPROF_FIELD(3, uint32_t, default_stream) = 0;
};

struct Stream {
  GPUPROF_FIELD(1, uint32_t, context) = 0;
  GPUPROF_FIELD(2, uint32_t, stream) = 0;
  GPUPROF_FIELD(3, bool, non_blocking) = false;
  GPUPROF_FIELD(4, int32_t, priority) = 0;
};

struct StreamName {
  GPUPROF_FIELD(1, uint32_t, stream) = 0;
  GPUPROF_FIELD(2, NameId, name) = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_
