// The records of a trace as plain structs. Sources of records, such as CUPTI,
// pass them to the recorder, and the reader passes them to visitors
// (reader/model/model.h). proto/trace.proto is the reference for the fields,
// and fields.h explains GPUPROF_FIELD.
//
// Times are in nanoseconds. A `tid` is an OS thread id. A `device` is a
// Device::id, or kNoId for the host or no device. Members that are declared
// without GPUPROF_FIELD are either encoded separately or not stored at all. The
// values of the enums are stored in traces, so they must not change.
//
// A chunk is a self-contained block of a trace, and a scope is a named interval
// that nests on its thread. Totals (totals.h) are sums that a rank can record
// instead of individual events.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/format/arguments.h"
#include "common/format/fields.h"
#include "common/format/ids.h"
#include "common/format/losses.h"
#include "common/format/source_status.h"

namespace gpuprof::format {

// One rank's call of ncclCommSplit. The reader works out the ranks and the size
// of the new communicator from the calls of all ranks of the parent.
struct NcclSplit {
  // The id of the new communicator, or 0 if there is none or it is unknown.
  GPUPROF_FIELD(1, uint64_t, communicator, kFixed64) = 0;
  // The communicator that was split, its size, and the caller's rank in it.
  GPUPROF_FIELD(2, uint64_t, parent, kFixed64) = 0;
  GPUPROF_FIELD(3, uint32_t, parent_size) = 0;
  GPUPROF_FIELD(4, uint32_t, parent_rank) = 0;
  // The arguments `color` and `key` of the call.
  GPUPROF_FIELD(5, int32_t, color, kZigZag) = 0;
  GPUPROF_FIELD(6, int32_t, key, kZigZag) = 0;
};

// The CPUs that a process's main thread may use, and how long the thread had to
// wait for one.
struct CpuBinding {
  // The thread's affinity mask, as the text of a RankList (rank_list.h).
  GPUPROF_FIELD(1, std::string, cpus);
  // The thread was runnable but had no CPU for `waited_ns` of the last
  // `measured_ns`. Both are 0 if Linux does not report this delay.
  GPUPROF_FIELD(2, int64_t, waited_ns) = 0;
  GPUPROF_FIELD(3, int64_t, measured_ns) = 0;
};

// Identifies a profiled process, and says how it was recorded.
struct Process {
  GPUPROF_FIELD(1, uint32_t, pid) = 0;
  GPUPROF_FIELD(2, std::string, host);
  GPUPROF_FIELD(3, std::string, program);
  // These three come from MPI or the launcher, and are absent without them.
  GPUPROF_FIELD(4, std::optional<uint32_t>, rank);
  GPUPROF_FIELD(5, std::optional<uint32_t>, world_size);
  GPUPROF_FIELD(6, std::optional<uint32_t>, local_rank);
  GPUPROF_FIELD(7, int64_t, start_ns) = 0;  // When recording first began.
  // Recorded into a ring buffer, which overwrites its oldest chunks.
  GPUPROF_FIELD(8, bool, ring) = false;
  // Written as several files, of which the oldest may have been deleted.
  GPUPROF_FIELD(9, bool, rotated) = false;
  GPUPROF_FIELD(10, std::string, name);  // From the option process_name.
  // The number of the first recorded step, an iteration of the main loop.
  GPUPROF_FIELD(11, uint64_t, first_step) = 0;
  // The trace is a summary: it has Totals instead of most events, because of
  // the option detail or detail_ranks.
  GPUPROF_FIELD(12, bool, totals_only) = false;
  // The process has used MPI, NCCL or torch.distributed.
  GPUPROF_FIELD(13, bool, communicates) = false;
  // The run id, which all processes of one run share, or 0 if there is none. It
  // is stored in the chunk headers.
  uint64_t run = 0;
  // The trace was converted from another tool's file.
  GPUPROF_FIELD(14, bool, converted) = false;
  // Only the reader sets this. If it is true, the times are CLOCK_MONOTONIC, so
  // all processes on a host share a clock.
  bool recorded_by_gpuprof = false;
  GPUPROF_FIELD(15, std::vector<NcclSplit>, nccl_splits);
  GPUPROF_FIELD(16, std::optional<CpuBinding>, cpu_binding);
  // About how long one chunk's Totals cover. Zero in the summaries of format
  // 1.0, which have no distributions and no GPU times by scope or device.
  GPUPROF_FIELD(17, int64_t, summary_interval_ns) = 0;
  GPUPROF_FIELD(18, int64_t, heartbeat_ns) = 0;
};

// How a process ended, if not by exit(). The handler that closes the recording
// fills it in.
struct Ending {
  // NOLINTNEXTLINE(*-enum-initial-value)
  enum class Kind { kUnknown, kSignal, kExit, kExec, kAbort, kLast = kAbort };

  // kExit is _exit, and kAbort is MPI_Abort.
  GPUPROF_FIELD(1, Kind, kind) = Kind::kUnknown;
  // The signal's number, the exit status, or the error code of MPI_Abort.
  GPUPROF_FIELD(2, int32_t, code, kZigZag) = 0;
  GPUPROF_FIELD(3, uint32_t, tid) = 0;  // The thread on which it happened.
  GPUPROF_FIELD(4, int64_t, time_ns) = 0;
  // The signal was sent by another process, and not raised by this one's code.
  GPUPROF_FIELD(5, bool, from_outside) = false;
};

// A recording window: the time from one start() to its stop().
struct Window {
  GPUPROF_FIELD(1, uint32_t, index) = 0;  // Counts from 0.
  GPUPROF_FIELD(2, int64_t, start_ns) = 0;
  // The total length of all earlier windows.
  GPUPROF_FIELD(3, int64_t, earlier_ns) = 0;
  GPUPROF_FIELD(4, bool, closed) = false;  // Set in the window's last chunk.
  // A signal, _exit, exec or MPI_Abort ended the window. It may be set
  // without `closed`, because the process may be killed before its last chunk.
  GPUPROF_FIELD(5, bool, cut_short) = false;
  GPUPROF_FIELD(6, std::optional<Ending>, ending);  // Only with `cut_short`.
  // The process died, and the chunk was made from its journal afterwards.
  GPUPROF_FIELD(7, bool, recovered) = false;
};

// The same instant on the trace's clock and on the wall clock.
struct ClockPair {
  GPUPROF_FIELD(1, int64_t, trace_ns) = 0;
  GPUPROF_FIELD(2, int64_t, unix_ns) = 0;
};

// The kinds of per-thread event, as stored in a file (EventType.Kind in the
// schema). Visitors see them as reader::ThreadEvent::Kind.
enum class EventKind : uint8_t {
  kScopeEnd,
  kScopeBegin,
  kScopeBeginInteger,  // The scope has an integer payload.
  kScopeBeginReal,     // The scope has a floating-point payload.
  // The scope will never end, because an outer scope ended first.
  kScopeAbandon,
  kCounter,
  kMark,
  kStep,        // The boundary between two steps.
  kScopeMoved,  // The scope did not nest, and continues as a Range.
  kCommEvent,
  kStepBegin,  // This kind and the next two occur only in exported traces.
  kStepEnd,
  kGap,        // The thread's events before this one are missing.
  kArguments,  // Those of the preceding scope begin or mark.
};

// The API from which a labelled name came.
enum class LabelOrigin : uint32_t {  // NOLINT(*-enum-initial-value)
  kNvtx,
  kOpenMp,
  kOpenAcc,
  kMpi,
  kGpuprof,  // gpuprof's own API, or Kokkos.
  kLast = kGpuprof
};

// The attributes of a name that has a domain.
struct Label {
  GPUPROF_FIELD(2, LabelOrigin, origin) = LabelOrigin::kNvtx;
  GPUPROF_FIELD(3, std::string, domain);
  GPUPROF_FIELD(4, std::string, category);
  GPUPROF_FIELD(5, std::optional<uint32_t>, color);  // ARGB.
  // The construct's location is either a source `file` and `line`, or a binary
  // (`file` and `build_id`) and an `address` in it.
  GPUPROF_FIELD(6, std::string, file);
  GPUPROF_FIELD(7, uint32_t, line) = 0;
  GPUPROF_FIELD(8, uint64_t, address) = 0;
  GPUPROF_FIELD(9, std::string, build_id);
};

// A named interval on the host. Unlike a scope, a range need not nest, and may
// end on another thread.
struct Range {
  // The first two give the type of `number`. kBeganAsScope marks a scope that
  // turned out not to nest (EventKind::kScopeMoved).
  enum Flag : uint32_t { kHasInteger = 1, kHasReal = 2, kBeganAsScope = 4 };

  int64_t id = 0;  // Identifies the range across chunks.
  int64_t begin_ns = 0;
  NameId name = 0;
  uint32_t tid = 0;      // The thread that began the range.
  uint32_t end_tid = 0;  // The thread that ended it, or 0 while it is open.
  int64_t duration_ns = 0;
  uint32_t flags = 0;  // A bitmask of Flag values.
  int64_t number = 0;  // The payload: an integer, or the bits of a double.
  // Only the reader sets the remaining members. `gpu_recorded` says whether GPU
  // work was being recorded at the time, and `is_openmp` marks an OpenMP
  // construct.
  bool gpu_recorded = false;
  bool is_openmp = false;
  std::shared_ptr<const Arguments> arguments = nullptr;
};

// The time interval of a record.
struct Span {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // Shared by an API call and all records that it caused, or 0 if unknown.
  int64_t correlation = 0;

  [[nodiscard]] int64_t end_ns() const { return start_ns + duration_ns; }
};

// The GPU stream to which a record belongs. Stream ids are unique within a
// context. A member that is unknown or does not apply is kNoId.
struct StreamId {
  GPUPROF_FIELD(1, uint32_t, device) = kNoId;
  GPUPROF_FIELD(2, uint32_t, context) = kNoId;
  GPUPROF_FIELD(3, uint32_t, stream) = kNoId;
};

// The GPU's manufacturer. Only the importers of other tools' files set kAmd.
enum class Vendor { kNvidia, kAmd };

// The properties of a GPU, as one process sees it.
struct Device {
  GPUPROF_FIELD(1, uint32_t, id) = 0;
  GPUPROF_FIELD(2, std::string, uuid);  // As nvidia-smi prints it.
  GPUPROF_FIELD(3, std::string, name);
  // False for a GPU that the process cannot use, as with CUDA_VISIBLE_DEVICES.
  GPUPROF_FIELD(4, bool, cuda_visible) = false;
  GPUPROF_FIELD(5, uint32_t, compute_major) = 0;
  GPUPROF_FIELD(6, uint32_t, compute_minor) = 0;
  GPUPROF_FIELD(7, uint64_t, memory_bytes) = 0;
  GPUPROF_FIELD(8, uint64_t, memory_kb_per_s) = 0;  // Peak bandwidth.
  GPUPROF_FIELD(9, uint32_t, multiprocessors) = 0;
  // These four limits determine the occupancy. They are 0 if unknown.
  GPUPROF_FIELD(10, uint32_t, warps_per_multiprocessor) = 0;
  GPUPROF_FIELD(11, uint32_t, blocks_per_multiprocessor) = 0;
  GPUPROF_FIELD(12, uint32_t, registers_per_multiprocessor) = 0;
  GPUPROF_FIELD(13, uint32_t, shared_bytes_per_multiprocessor) = 0;
  GPUPROF_FIELD(14, uint32_t, clock_khz) = 0;  // The SMs' highest clock, or 0.
  // These two are not stored, because gpuprof itself records the limits above
  // only through CUPTI, and so only for NVIDIA GPUs. Importers set them if
  // another tool's file says otherwise.
  Vendor vendor = Vendor::kNvidia;
  uint32_t warp_size = 32;
};

// A call of the CUDA runtime, the CUDA driver or OpenCL.
struct ApiCall {
  Span span;
  GPUPROF_FIELD(3, NameId, name, kApiName) = 0;
  GPUPROF_FIELD(4, uint32_t, tid) = 0;
  // A cudaError_t, a CUresult or a negated cl_int.
  GPUPROF_FIELD(5, uint32_t, result) = 0;
  // The call stack, as a row of the chunk's frames. The reader turns it into
  // `line`, the source line from which the program made the call.
  GPUPROF_FIELD_PLUS_ONE(6, uint32_t, frame) = kNoId;
  NameId line = kNoId;
};

// One execution of a kernel on a GPU.
struct Kernel {
  Span span;
  StreamId stream_id;
  GPUPROF_FIELD(3, NameId, name, kKernelName) = 0;
  std::array<uint32_t, 3> grid = {};   // In blocks.
  std::array<uint32_t, 3> block = {};  // In threads.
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
  GPUPROF_FIELD(14, uint32_t, graph) = 0;  // The CUDA graph, or 0 if none.
  GPUPROF_FIELD(15, uint64_t, graph_node) = 0;
};

// The kind of memory in a copy or an allocation, as in
// CUpti_ActivityMemoryKind.
enum class MemoryKind {  // NOLINT(*-enum-initial-value)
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

// The direction of a copy. H is the host, D a device, A a CUDA array and P a
// peer device. The kUvm kinds are migrations of unified memory.
enum class CopyKind {  // NOLINT(*-enum-initial-value)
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
  kMap,  // This kind and the next are OpenCL's buffer mappings.
  kUnmap,
  kLast = kUnmap
};

// Indexed by CopyKind.
inline constexpr const char* kCopyKindNames[] = {
    "Unknown",  "HtoD",     "DtoH",   "HtoA", "AtoH", "AtoA",
    "AtoD",     "DtoA",     "DtoD",   "HtoH", "PtoP", "UVM_HtoD",
    "UVM_DtoH", "UVM_DtoD", "memset", "map",  "unmap"};
static_assert(std::size(kCopyKindNames) ==
              static_cast<size_t>(CopyKind::kLast) + 1);

// False for memsets and mappings.
constexpr bool IsCopy(CopyKind kind) { return kind < CopyKind::kMemset; }
constexpr bool StartsOnHost(CopyKind kind) {
  return kind == CopyKind::kHtoD || kind == CopyKind::kHtoA ||
         kind == CopyKind::kHtoH || kind == CopyKind::kUvmHtoD;
}
constexpr bool EndsOnHost(CopyKind kind) {
  return kind == CopyKind::kDtoH || kind == CopyKind::kAtoH ||
         kind == CopyKind::kHtoH || kind == CopyKind::kUvmDtoH;
}

// The values of Copy::cause, the reason for a migration, that reports test for:
// the program asked for the migration, or the driver evicted the pages.
// proto/trace.proto lists all of them.
inline constexpr uint32_t kCauseUser = 1;
inline constexpr uint32_t kCauseEviction = 4;

// A memory copy, a memset, or a migration of unified memory.
struct Copy {
  // Flags for information that another tool's file did not contain.
  enum Doubt : uint32_t { kBytesUnknown = 1, kDevicesInferred = 2 };

  // Returns the value of `doubts` for a copy whose size may be unknown.
  static uint32_t MissingInfoFor(const std::optional<uint64_t>& size) {
    return size ? 0U : kBytesUnknown;
  }
  [[nodiscard]] bool bytes_known() const {
    return (doubts & kBytesUnknown) == 0;
  }
  // False if the source and destination GPUs had to be inferred.
  [[nodiscard]] bool devices_known() const {
    return (doubts & kDevicesInferred) == 0;
  }

  Span span;
  StreamId stream_id;
  GPUPROF_FIELD(3, CopyKind, kind) = CopyKind::kUnknown;
  GPUPROF_FIELD(4, uint64_t, bytes) = 0;
  GPUPROF_FIELD(5, MemoryKind, source_memory) = MemoryKind::kUnknown;
  GPUPROF_FIELD(6, MemoryKind, destination_memory) = MemoryKind::kUnknown;
  GPUPROF_FIELD(7, uint32_t, source_device) = kNoId;
  GPUPROF_FIELD(8, uint32_t, destination_device) = kNoId;
  GPUPROF_FIELD(9, bool, asynchronous) = false;
  GPUPROF_FIELD(10, uint32_t, graph) = 0;  // The CUDA graph, or 0 if none.
  GPUPROF_FIELD(11, uint64_t, graph_node) = 0;
  GPUPROF_FIELD(12, uint64_t, address) = 0;  // Only for migrations.
  GPUPROF_FIELD(13, uint32_t, cause) = 0;    // Only for migrations.
  GPUPROF_FIELD(14, uint32_t, doubts) = 0;   // A bitmask of Doubt flags.
};

// One execution of a CUDA graph that was recorded as a whole, and not node by
// node.
struct GraphLaunch {
  Span span;
  StreamId stream_id;
  GPUPROF_FIELD(3, uint32_t, graph) = 0;
};

// GPU work that was launched but whose end was not recorded, such as a kernel
// that hangs. The span ends when the work was last seen to be unfinished.
struct OpenWork {
  // With kUnrecorded, all that is known is that GPU records may be missing.
  // kQueued work waits behind other open work in its stream.
  // NOLINTNEXTLINE(*-enum-initial-value)
  enum class State { kUnrecorded, kFirstInStream, kQueued, kLast = kQueued };

  // The time until which the GPU may have been busy with this work. Work that
  // is marked `provisional` may have continued after the record was written, so
  // it has no such limit.
  [[nodiscard]] int64_t unknown_until_ns() const {
    return provisional ? INT64_MAX : span.end_ns();
  }

  Span span;
  StreamId stream_id;
  GPUPROF_FIELD(3, State, state) = State::kUnrecorded;
  // kNoId for a copy or a whole graph.
  GPUPROF_FIELD_PLUS_ONE(4, NameId, kernel, kKernelName) = kNoId;
  // The scopes around the launch, joined by " > ".
  GPUPROF_FIELD_PLUS_ONE(5, NameId, scope) = kNoId;
  // The recorder was still waiting for the work when it wrote the record.
  GPUPROF_FIELD(6, bool, provisional) = false;
};

// An OpenWork with its names as strings, for use outside a chunk. An empty
// string means that there is no name.
struct NamedOpenWork {
  OpenWork work;
  std::string kernel;
  std::string scope;
};

// The CUDA call that a Sync record describes, such as cudaStreamWaitEvent.
enum class SyncKind {  // NOLINT(*-enum-initial-value)
  kUnknown,
  kEventSynchronize,
  kStreamWaitEvent,
  kStreamSynchronize,
  kContextSynchronize,
  kEventRecord,
  kLast = kEventRecord
};

// A synchronization with an event, stream or context, or the recording of an
// event. kEventRecord has no time, so its start and duration are 0.
struct Sync {
  Span span;
  StreamId stream_id;
  GPUPROF_FIELD(3, SyncKind, kind) = SyncKind::kUnknown;
  GPUPROF_FIELD(4, uint32_t, event) = kNoId;  // The CUDA event, if any.
};

// Memory was allocated or, with `is_free`, freed.
struct Allocation {
  Span span;
  StreamId stream_id;
  GPUPROF_FIELD(3, bool, is_free) = false;
  GPUPROF_FIELD(4, MemoryKind, memory) = MemoryKind::kUnknown;
  GPUPROF_FIELD(5, uint64_t, address) = 0;
  GPUPROF_FIELD(6, uint64_t, bytes) = 0;
  // Only PyTorch's traces have the rest. `in_use` and `reserved` are the bytes
  // that its allocator has allocated, and holds, on the GPU at this point.
  GPUPROF_FIELD(7, uint32_t, tid) = 0;
  GPUPROF_FIELD_PLUS_ONE(8, std::optional<uint64_t>, in_use);
  GPUPROF_FIELD_PLUS_ONE(9, std::optional<uint64_t>, reserved);
  // The Python line that made the allocation.
  GPUPROF_FIELD_PLUS_ONE(10, NameId, line) = kNoId;
};

// The unified memory counters of CUPTI, apart from the transfers.
enum class PageEventKind {  // NOLINT(*-enum-initial-value)
  kUnknown,
  kCpuFault,
  kGpuFault,
  kThrashing,
  kThrottling,
  kRemoteMap,
  kLast = kRemoteMap
};

// A unified memory event other than a migration, such as a page fault.
struct PageEvent {
  Span span;
  GPUPROF_FIELD(3, PageEventKind, kind) = PageEventKind::kUnknown;
  GPUPROF_FIELD(4, uint32_t, device) = kNoId;
  GPUPROF_FIELD(5, uint64_t, address) = 0;
  // The program counter for a CPU fault, the number of fault groups for a GPU
  // fault, and the size in bytes for kThrashing and kRemoteMap.
  GPUPROF_FIELD(6, uint64_t, value) = 0;
  // For GPU faults: 1 read, 2 write, 3 atomic, 4 prefetch.
  GPUPROF_FIELD(7, uint32_t, access) = 0;
  // For CPU faults, the faulting code as a row of the chunk's frames. The
  // reader symbolizes it into `function` and `line`.
  GPUPROF_FIELD_PLUS_ONE(8, uint32_t, frame) = kNoId;
  NameId function = kNoId;
  NameId line = kNoId;
};

// Time that CUPTI or the driver reports as overhead.
struct Overhead {
  Span span;
  GPUPROF_FIELD(3, NameId, name) = 0;
  GPUPROF_FIELD(4, uint32_t, tid) = 0;  // 0 if not on a single thread.
  // False for time that is also spent without profiling, such as compiling.
  GPUPROF_FIELD(5, bool, from_profiling) = false;
};

// A CUDA context. It is recorded once, when it is first seen.
struct Context {
  GPUPROF_FIELD(1, uint32_t, context) = 0;
  GPUPROF_FIELD(2, uint32_t, device) = 0;
  GPUPROF_FIELD(3, uint32_t, default_stream) = 0;  // The NULL stream's id.
};

// A CUDA stream. It is recorded once, when it is first seen.
struct Stream {
  GPUPROF_FIELD(1, uint32_t, context) = 0;
  GPUPROF_FIELD(2, uint32_t, stream) = 0;
  GPUPROF_FIELD(3, bool, non_blocking) = false;  // cudaStreamNonBlocking.
  GPUPROF_FIELD(4, int32_t, priority) = 0;
};

// The name that the program gave to a stream through NVTX.
struct StreamName {
  GPUPROF_FIELD(1, uint32_t, stream) = 0;
  GPUPROF_FIELD(2, NameId, name) = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_
