// The rows of proto/trace.proto as plain structs: what the recorder is handed
// and what the reader hands on. The schema explains the fields.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuprof::format {

// Indexes a chunk's names when recording, and the job's names when reading.
using NameId = uint32_t;

// No device (the host), no stream or no event.
inline constexpr uint32_t kNoId = 0xFFFFFFFF;

struct NcclSplit {
  uint64_t communicator = 0;
  uint64_t parent = 0;
  uint32_t parent_size = 0;
  uint32_t parent_rank = 0;
  int32_t color = 0;
  int32_t key = 0;
};

struct Process {
  uint32_t pid = 0;
  std::string host;
  std::string program;
  std::optional<uint32_t> rank;
  std::optional<uint32_t> world_size;
  std::optional<uint32_t> local_rank;
  int64_t start_ns = 0;
  bool ring = false;
  bool rotated = false;
  std::string name;
  uint64_t first_step = 0;
  bool totals_only = false;
  bool communicates = false;
  uint64_t run = 0;        // Stands in the chunks' headers.
  bool converted = false;  // From another tool's trace.
  // Only the reader sets it. A host's processes then have the same clock.
  bool recorded_by_gpuprof = false;
  std::vector<NcclSplit> nccl_splits;
};

struct Window {
  uint32_t index = 0;
  int64_t start_ns = 0;
  int64_t earlier_ns = 0;
  bool closed = false;
  bool cut_short = false;
};

struct ClockPair {
  int64_t trace_ns = 0;
  int64_t unix_ns = 0;
};

struct Losses {
  uint64_t scopes = 0;
  uint64_t counters = 0;
  uint64_t marks = 0;
  uint64_t gpu_records = 0;
  uint64_t invalid_gpu_records = 0;
  uint64_t gpu_buffers = 0;
  uint64_t names = 0;
  uint64_t clock_steps = 0;
  uint64_t exchanges = 0;
  uint64_t stack_samples = 0;
  uint64_t os_calls = 0;
  uint64_t launches_without_work = 0;
  uint64_t wrong_clock_records = 0;

  bool operator==(const Losses&) const = default;
  Losses& operator+=(const Losses& other) {
    scopes += other.scopes;
    counters += other.counters;
    marks += other.marks;
    gpu_records += other.gpu_records;
    invalid_gpu_records += other.invalid_gpu_records;
    gpu_buffers += other.gpu_buffers;
    names += other.names;
    clock_steps += other.clock_steps;
    exchanges += other.exchanges;
    stack_samples += other.stack_samples;
    os_calls += other.os_calls;
    launches_without_work += other.launches_without_work;
    wrong_clock_records += other.wrong_clock_records;
    return *this;
  }
};

inline constexpr char kCuptiSource[] = "cupti";
inline constexpr char kUnifiedMemorySource[] = "unified-memory";
// The option gpu_detail turns these two off: all CUDA calls at "kernels", and
// what only "full" records at the two lower levels.
inline constexpr char kCudaCallSource[] = "cuda-calls";
inline constexpr char kCudaDetailSource[] = "cuda-details";
// No source of records: it has the state kFailed once a write has failed.
inline constexpr char kDiskSource[] = "disk";
inline constexpr char kOpenClSource[] = "opencl";

inline bool IsGpuSource(const std::string& name) {
  return name == kCuptiSource || name == kOpenClSource;
}

enum class SourceState { kUnknown, kRecording, kOff, kUnavailable, kFailed };

struct SourceStatus {
  std::string name;
  SourceState state = SourceState::kUnknown;
  std::string detail;

  bool operator==(const SourceStatus&) const = default;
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

enum class LabelOrigin : uint32_t { kNvtx, kOpenMp, kOpenAcc, kMpi };

struct Label {
  LabelOrigin origin = LabelOrigin::kNvtx;
  std::string domain;
  std::string category;
  std::optional<uint32_t> color;
  std::string file;
  uint32_t line = 0;
  uint64_t address = 0;
  std::string build_id;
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
  uint32_t device = kNoId;
  uint32_t context = kNoId;
  uint32_t stream = kNoId;
};

struct Device {
  uint32_t id = 0;
  std::string uuid;
  std::string name;
  bool cuda_visible = false;
  uint32_t compute_major = 0;
  uint32_t compute_minor = 0;
  uint64_t memory_bytes = 0;
  uint64_t memory_kb_per_s = 0;
  uint32_t multiprocessors = 0;
  uint32_t warps_per_multiprocessor = 0;
  uint32_t blocks_per_multiprocessor = 0;
  uint32_t registers_per_multiprocessor = 0;
  uint32_t shared_bytes_per_multiprocessor = 0;
};

struct ApiCall {
  Span span;
  NameId name = 0;
  uint32_t tid = 0;
  uint32_t result = 0;
  uint32_t frame = kNoId;  // When recording, a row of the chunk's frames.
  NameId line = kNoId;     // When reading, where the program made it.
};

struct Kernel {
  Span span;
  StreamId place;
  NameId name = 0;
  std::array<uint32_t, 3> grid = {};
  std::array<uint32_t, 3> block = {};
  uint32_t registers_per_thread = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t local_bytes_per_thread = 0;
  uint32_t graph = 0;
  uint64_t graph_node = 0;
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
  enum Doubt : uint32_t { kBytesUnknown = 1, kEndsInferred = 2 };

  Span span;
  StreamId place;
  CopyKind kind = CopyKind::kUnknown;
  uint64_t bytes = 0;
  MemoryKind source_memory = MemoryKind::kUnknown;
  MemoryKind destination_memory = MemoryKind::kUnknown;
  uint32_t source_device = kNoId;
  uint32_t destination_device = kNoId;
  bool asynchronous = false;
  uint32_t graph = 0;
  uint64_t graph_node = 0;
  uint64_t address = 0;
  uint32_t cause = 0;
  bool bytes_known = true;  // False only in other tools' files.
  // False where an export of Nsight Systems leaves the GPUs to be inferred.
  bool ends_stated = true;
};

struct GraphLaunch {
  Span span;
  StreamId place;
  uint32_t graph = 0;
};

struct OpenWork {
  enum class State { kUnrecorded, kFirstInStream, kQueued };

  // Until when the GPU is not known to be idle.
  [[nodiscard]] int64_t unknown_until_ns() const {
    return provisional ? INT64_MAX : span.end_ns();
  }

  Span span;
  StreamId place;
  State state = State::kUnrecorded;
  NameId kernel = kNoId;
  NameId scope = kNoId;
  bool provisional = false;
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
};

struct Sync {
  Span span;
  StreamId place;
  SyncKind kind = SyncKind::kUnknown;
  uint32_t event = kNoId;
};

struct Allocation {
  Span span;
  StreamId place;
  bool is_free = false;
  MemoryKind memory = MemoryKind::kUnknown;
  uint64_t address = 0;
  uint64_t bytes = 0;
  // Only PyTorch's traces have these. `in_use` is all that its allocator has
  // handed out on the GPU by then.
  uint32_t tid = 0;
  std::optional<uint64_t> in_use;
};

enum class PageEventKind {
  kUnknown,
  kCpuFault,
  kGpuFault,
  kThrashing,
  kThrottling,
  kRemoteMap,
};

struct PageEvent {
  Span span;
  PageEventKind kind = PageEventKind::kUnknown;
  uint32_t device = kNoId;
  uint64_t address = 0;
  uint64_t value = 0;
  uint32_t access = 0;
  // Of a CPU fault: when recording a row of the chunk's frames, and when
  // reading where that lies.
  uint32_t frame = kNoId;
  NameId function = kNoId;
  NameId line = kNoId;
};

struct Overhead {
  Span span;
  NameId name = 0;
  uint32_t tid = 0;
  bool from_profiling = false;
};

struct Context {
  uint32_t context = 0;
  uint32_t device = 0;
  uint32_t default_stream = 0;
};

struct Stream {
  uint32_t context = 0;
  uint32_t stream = 0;
  bool non_blocking = false;
  int32_t priority = 0;
};

struct StreamName {
  uint32_t stream = 0;
  NameId name = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RECORDS_H_
