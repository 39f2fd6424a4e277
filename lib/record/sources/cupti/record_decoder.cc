// Converts CUPTI's activity records (API calls, kernels, copies, allocations,
// unified-memory events and so on) into the trace's records, with one Add
// overload for each record struct. Timestamps are converted to the trace's
// clock, and correlation ids are widened to 64 bits.
#include "record/sources/cupti/record_decoder.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "record/sources/cupti/call_roles.h"

namespace gpuprof::cupti {
namespace {

using format::CopyKind;
using format::kNoId;
using format::PageEventKind;

// Converts a CUPTI enum value. The trace's enums use CUPTI's numbers up to
// `last`; larger values become kUnknown.
template <typename Enum>
Enum ToEnum(uint32_t value, Enum last) {
  return value <= static_cast<uint32_t>(last) ? static_cast<Enum>(value)
                                              : Enum::kUnknown;
}
static_assert(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ==
              static_cast<int>(CopyKind::kPtoP));
static_assert(CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC ==
              static_cast<int>(format::MemoryKind::kManagedStatic));
static_assert(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE ==
              static_cast<int>(format::SyncKind::kContextSynchronize));

format::MemoryKind MemoryKindOf(uint32_t kind) {
  return ToEnum(kind, format::MemoryKind::kManagedStatic);
}

template <typename Record>
format::StreamId StreamIdOf(const Record& record) {
  return {record.deviceId, record.contextId, record.streamId};
}

template <typename Record>
format::Copy CopyOf(const Record& record, uint32_t source_device,
                    uint32_t destination_device) {
  return {
      .stream_id = StreamIdOf(record),
      .kind = ToEnum(record.copyKind, CopyKind::kPtoP),
      .bytes = record.bytes,
      .source_memory = MemoryKindOf(record.srcKind),
      .destination_memory = MemoryKindOf(record.dstKind),
      .source_device = source_device,
      .destination_device = destination_device,
      .asynchronous = (record.flags & CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC) != 0,
      .graph = record.graphId,
      .graph_node = record.graphNodeId};
}

// Formats a UUID as NVML does: the prefix, then 8-4-4-4-12 hex digits.
std::string UuidText(absl::string_view prefix, const CUuuid& uuid) {
  const std::string hex = absl::BytesToHexString({uuid.bytes, sizeof(uuid)});
  return absl::StrCat(prefix, hex.substr(0, 8), "-", hex.substr(8, 4), "-",
                      hex.substr(12, 4), "-", hex.substr(16, 4), "-",
                      hex.substr(20));
}

OpenWorkList::Wait WaitOfCall(absl::string_view name) {
  using Wait = OpenWorkList::Wait;
  if (!absl::StrContains(name, "Synchronize")) return Wait::kNothing;
  return absl::StrContains(name, "Device") || absl::StrContains(name, "Ctx")
             ? Wait::kDevice
             : Wait::kStreamOrEvent;
}

struct OverheadKind {
  uint32_t number;
  absl::string_view name;
  bool from_profiling;  // Caused by CUPTI, not by the program.
};

// Values of CUpti_ActivityOverheadKind. They are numbers because CUDA 12.0's
// headers declare only the first four.
constexpr OverheadKind kOverheadKinds[] = {
    {1, "driver compiler", false},
    {1 << 16, "buffer flush", true},
    {2 << 16, "instrumentation", true},
    {3 << 16, "resources", true},
    {4 << 16, "module loading", false},
    {5 << 16, "lazy function loading", false},
    {6 << 16, "command buffer full", false},
    {7 << 16, "buffer request", true},
    {8 << 16, "unified-memory set-up", true},
};

}  // namespace

void RecordDecoder::Decode(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return Add(As<CUpti_ActivityAPI>(record));
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return Add(As<CUpti_ActivityKernel9>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return Add(As<CUpti_ActivityMemcpy5>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return Add(As<CUpti_ActivityMemcpyPtoP4>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return Add(As<CUpti_ActivityMemset4>(record));
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return Add(As<CUpti_ActivityGraphTrace>(record));
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return Add(As<CUpti_ActivitySynchronization>(record));
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
      return Add(As<CUpti_ActivityCudaEvent>(record));
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return Add(As<CUpti_ActivityMemory3>(record));
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return Add(As<CUpti_ActivityUnifiedMemoryCounter2>(record));
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return Add(As<CUpti_ActivityOverhead>(record));
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return Add(As<CUpti_ActivityDevice4>(record));
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      return Add(As<CUpti_ActivityContext>(record));
    case CUPTI_ACTIVITY_KIND_STREAM:
      return Add(As<CUpti_ActivityStream>(record));
    default:
      return;
  }
}

template <typename Record>
std::optional<format::Span> RecordDecoder::Emit(Record record, uint64_t start,
                                                uint64_t end,
                                                int64_t correlation) {
  std::optional<format::Span> span = clock_.map().Convert(start, end);
  if (!span) {
    ++(clock_.has_wrong_rate() ? out_.losses().wrong_clock_records
                               : out_.losses().invalid_gpu_records);
    return span;
  }
  span->correlation = correlation;
  record.span = *span;
  out_.record_chunk().Add(record);
  return span;
}

int64_t RecordDecoder::CorrelationOf(const WorkRecord& work) {
  // Before CUDA 13.1 update 1, graph launches can have wrong ids in any
  // subscription but the process's first. An id that no graph launch callback
  // has seen is such a wrong id, and is replaced by zero, so that the work is
  // not linked to the wrong call. That is unnecessary if the option gpu_detail
  // is kKernels, because no API calls are recorded then.
  constexpr uint32_t kMinVersionForGraphIds = 130101;
  if (work.graph != 0 && detail_ != GpuDetail::kKernels &&
      api_.library.version < kMinVersionForGraphIds &&
      shared_.subscriber.subscribe_count() > 1 &&
      !shared_.launches.IsGraphLaunchId(work.correlation)) {
    return 0;
  }
  return Widen(work.correlation);
}

template <typename Record, typename Activity>
void RecordDecoder::EmitWork(Record record, const Activity& activity) {
  const WorkRecord work =
      AsWork(reinterpret_cast<const CUpti_Activity&>(activity)).value();
  const int64_t correlation = CorrelationOf(work);
  const std::optional<format::Span> span =
      Emit(record, work.start, work.end, correlation);
  if (span) open_work_.OnWorkFinished(work.stream_id, span->end_ns());
  // Work with invalid timestamps is not counted as seen, so its launch counts
  // as missing. Work lost because CUPTI's clock has the wrong rate (see
  // cupti_clock.h) does count as seen, because Emit has already reported it as
  // a loss of its own kind.
  if (!span && !clock_.has_wrong_rate()) return;
  if (work.graph != 0) {
    ++work_seen_.graphs;
    if (correlation == 0 && work.correlation != 0) ++unattributed_nodes_;
  } else if (work.is_kernel) {
    ++work_seen_.kernels;
  }
}

format::StreamId RecordDecoder::MakeStreamId(uint32_t context,
                                             uint32_t stream) const {
  const auto found = device_of_context_.find(context);
  return {found == device_of_context_.end() ? kNoId : found->second, context,
          stream};
}

uint32_t RecordDecoder::AddFrames(absl::Span<const uint64_t> addresses) {
  std::vector<stacks::Address> stack;
  for (const uint64_t address : addresses) {
    stack.push_back(code_map_.Find(address));
    if (stack.back().code == nullptr) stack.pop_back();
  }
  return stacks::AddStack(stack, out_.record_chunk());
}

const RecordDecoder::CallInfo& RecordDecoder::LookUpCall(
    CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const auto [entry, added] =
      calls_.try_emplace(static_cast<uint64_t>(domain) << 32 | id);
  CallInfo& call = entry->second;
  if (!added) return call;
  const char* name = nullptr;
  if (api_.callback_name(domain, id, &name) == CUPTI_SUCCESS &&
      name != nullptr) {
    call = {name, IsRecordedCall(name, detail_), WaitOfCall(name)};
  } else {
    call.name = absl::StrCat(
        domain == CUPTI_CB_DOMAIN_DRIVER_API ? "(driver" : "(runtime", " call ",
        id, ")");
  }
  return call;
}

void RecordDecoder::Add(const CUpti_ActivityAPI& record) {
  const CallInfo& info = LookUpCall(record.kind == CUPTI_ACTIVITY_KIND_DRIVER
                                        ? CUPTI_CB_DOMAIN_DRIVER_API
                                        : CUPTI_CB_DOMAIN_RUNTIME_API,
                                    record.cbid);
  // CUPTI before 12.5 cannot filter calls, so they are filtered here.
  if (!info.is_recorded) return;
  format::ApiCall call = {
      .name = out_.record_chunk().Intern(info.name),
      .tid = record.threadId,
      .result = record.returnValue,
      .frame = AddFrames(shared_.call_stacks.Find(record.correlationId))};
  if (const std::optional<format::Span> span =
          Emit(call, record.start, record.end, Widen(record.correlationId))) {
    call.span = *span;
    open_work_.OnApiCall(call, info.wait);
  }
}

void RecordDecoder::Add(const CUpti_ActivityKernel9& record) {
  const auto u32 = [](int32_t value) { return static_cast<uint32_t>(value); };
  EmitWork(
      format::Kernel{
          .stream_id = StreamIdOf(record),
          .name = out_.record_chunk().Intern(KernelName(record.name)),
          .grid = {u32(record.gridX), u32(record.gridY), u32(record.gridZ)},
          .block = {u32(record.blockX), u32(record.blockY), u32(record.blockZ)},
          .registers_per_thread = record.registersPerThread,
          .static_shared_bytes = u32(record.staticSharedMemory),
          .dynamic_shared_bytes = u32(record.dynamicSharedMemory),
          .local_bytes_per_thread = record.localMemoryPerThread,
          .graph = record.graphId,
          .graph_node = record.graphNodeId},
      record);
}

void RecordDecoder::Add(const CUpti_ActivityMemcpy5& record) {
  const CopyKind kind = ToEnum(record.copyKind, CopyKind::kPtoP);
  const bool from_host = kind == CopyKind::kHtoD || kind == CopyKind::kHtoA ||
                         kind == CopyKind::kHtoH;
  const bool to_host = kind == CopyKind::kDtoH || kind == CopyKind::kAtoH ||
                       kind == CopyKind::kHtoH;
  EmitWork(CopyOf(record, from_host ? kNoId : record.deviceId,
                  to_host ? kNoId : record.deviceId),
           record);
}

void RecordDecoder::Add(const CUpti_ActivityMemcpyPtoP4& record) {
  EmitWork(CopyOf(record, record.srcDeviceId, record.dstDeviceId), record);
}

void RecordDecoder::Add(const CUpti_ActivityMemset4& record) {
  EmitWork(format::Copy{.stream_id = StreamIdOf(record),
                        .kind = CopyKind::kMemset,
                        .bytes = record.bytes,
                        .destination_memory = MemoryKindOf(record.memoryKind),
                        .destination_device = record.deviceId,
                        .asynchronous = (record.flags &
                                         CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC) != 0,
                        .graph = record.graphId,
                        .graph_node = record.graphNodeId},
           record);
}

void RecordDecoder::Add(const CUpti_ActivityGraphTrace& record) {
  const auto stream_id = StreamIdOfGraph(api_, record);
  if (!stream_id) {
    ++out_.losses().gpu_records;
    return;
  }
  EmitWork(
      format::GraphLaunch{.stream_id = *stream_id, .graph = record.graphId},
      record);
}

void RecordDecoder::Add(const CUpti_ActivitySynchronization& record) {
  if (!Succeeded(api_, record)) return;
  Emit(
      format::Sync{
          .stream_id = MakeStreamId(record.contextId, record.streamId),
          .kind = ToEnum(record.type, format::SyncKind::kContextSynchronize),
          .event = record.cudaEventId},
      record.start, record.end, Widen(record.correlationId));
}

// This version of the record has no timestamp. Its correlation id links it to
// the API call that recorded the event.
void RecordDecoder::Add(const CUpti_ActivityCudaEvent& record) {
  out_.record_chunk().Add(
      format::Sync{.span = {.correlation = Widen(record.correlationId)},
                   .stream_id = MakeStreamId(record.contextId, record.streamId),
                   .kind = format::SyncKind::kEventRecord,
                   .event = record.eventId});
}

void RecordDecoder::Add(const CUpti_ActivityMemory3& record) {
  Emit(format::Allocation{.stream_id = StreamIdOf(record),
                          .is_free =
                              record.memoryOperationType ==
                              CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
                          .memory = MemoryKindOf(record.memoryKind),
                          .address = record.address,
                          .bytes = record.bytes},
       record.timestamp, record.timestamp, Widen(record.correlationId));
}

void RecordDecoder::Add(const CUpti_ActivityUnifiedMemoryCounter2& record) {
  // A migration becomes a copy. kNoId as a device means the host.
  const auto migration = [&](CopyKind kind, uint32_t from, uint32_t to) {
    Emit(format::Copy{.stream_id = {.device = from == kNoId ? to : from},
                      .kind = kind,
                      .bytes = record.value,
                      .source_memory = format::MemoryKind::kManaged,
                      .destination_memory = format::MemoryKind::kManaged,
                      .source_device = from,
                      .destination_device = to,
                      .address = record.address,
                      .cause = record.flags},
         record.start, record.end, 0);
  };
  // Each kind of unified-memory event (a "counter" to CUPTI) leaves some fields
  // undefined, and those are not recorded. For a CPU fault, `value` is the
  // address of the faulting instruction.
  const auto event = [&](PageEventKind kind, uint32_t device, uint64_t end) {
    Emit(
        format::PageEvent{
            .kind = kind,
            .device = device,
            .address = record.address,
            .value = record.value,
            .access = kind == PageEventKind::kGpuFault ? record.flags : 0,
            .frame = kind == PageEventKind::kCpuFault
                         ? AddFrames({uint64_t{record.value}})
                         : kNoId},
        record.start, end, 0);
  };
  switch (record.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      return migration(CopyKind::kUvmHtoD, kNoId, record.dstId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      return migration(CopyKind::kUvmDtoH, record.srcId, kNoId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      return migration(CopyKind::kUvmDtoD, record.srcId, record.dstId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      return event(PageEventKind::kCpuFault, kNoId, record.start);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      return event(PageEventKind::kGpuFault, record.srcId, record.end);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING:
      return event(PageEventKind::kThrashing, kNoId, record.start);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THROTTLING:
      return event(PageEventKind::kThrottling, record.srcId, record.end);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_REMOTE_MAP:
      return event(PageEventKind::kRemoteMap, record.dstId, record.start);
    default:
      return;
  }
}

void RecordDecoder::Add(const CUpti_ActivityOverhead& record) {
  OverheadKind kind = {0, "other", false};
  for (const OverheadKind& info : kOverheadKinds) {
    if (info.number == record.overheadKind) kind = info;
  }
  const bool on_thread = record.objectKind == CUPTI_ACTIVITY_OBJECT_THREAD;
  Emit(format::Overhead{.name = out_.record_chunk().Intern(kind.name),
                        .tid = on_thread ? record.objectId.pt.threadId : 0,
                        .from_profiling = kind.from_profiling},
       record.start, record.end, 0);
}

void RecordDecoder::Add(const CUpti_ActivityDevice4& record) {
  out_.SetDevice(
      {.id = record.id,
       .uuid = record.isMigEnabled != 0 ? UuidText("MIG-", record.migUuid)
                                        : UuidText("GPU-", record.uuid),
       .name = record.name == nullptr ? "" : record.name,
       .cuda_visible = record.isCudaVisible != 0,
       .compute_major = record.computeCapabilityMajor,
       .compute_minor = record.computeCapabilityMinor,
       .memory_bytes = record.globalMemorySize,
       .memory_kb_per_s = record.globalMemoryBandwidth,
       .multiprocessors = record.numMultiprocessors,
       .warps_per_multiprocessor = record.maxWarpsPerMultiprocessor,
       .blocks_per_multiprocessor = record.maxBlocksPerMultiprocessor,
       .registers_per_multiprocessor = record.maxRegistersPerMultiprocessor,
       .shared_bytes_per_multiprocessor =
           record.maxSharedMemoryPerMultiprocessor,
       .clock_khz = record.coreClockRate});
}

void RecordDecoder::Add(const CUpti_ActivityContext& record) {
  device_of_context_[uint32_t{record.contextId}] = record.deviceId;
  out_.record_chunk().Add(
      format::Context{record.contextId, record.deviceId, record.nullStreamId});
}

void RecordDecoder::Add(const CUpti_ActivityStream& record) {
  out_.record_chunk().Add(format::Stream{
      record.contextId, record.streamId,
      record.flag == CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING,
      static_cast<int32_t>(record.priority)});
}

}  // namespace gpuprof::cupti
