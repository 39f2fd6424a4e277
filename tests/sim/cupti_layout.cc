// Writes the simulator's records as CUPTI activity structs, in the layout of
// the CUPTI version that this file is compiled against. It also maps the names
// of API calls to that version's callback ids. The "tool" is the profiler that
// reads the structs.
//
// CUPTI_API_VERSION is 18 for CUDA 12.1, 23 for 12.5, 26 for 12.8 and 27 for
// 12.9. From CUDA 13 on it has the form 130300 for 13.3.
#include "sim/cupti_layout.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>

namespace nvsim {
namespace {

// The newest version of each activity struct in these CUPTI headers.
#if CUPTI_API_VERSION == 18
using Kernel = CUpti_ActivityKernel9;
using Memcpy = CUpti_ActivityMemcpy5;
using PeerMemcpy = CUpti_ActivityMemcpyPtoP4;
using Memset = CUpti_ActivityMemset4;
using CudaEvent = CUpti_ActivityCudaEvent;
using Device = CUpti_ActivityDevice4;
using Context = CUpti_ActivityContext;
#elif CUPTI_API_VERSION == 26
using Kernel = CUpti_ActivityKernel9;
using Memcpy = CUpti_ActivityMemcpy6;
using PeerMemcpy = CUpti_ActivityMemcpyPtoP4;
using Memset = CUpti_ActivityMemset4;
using CudaEvent = CUpti_ActivityCudaEvent2;
using Device = CUpti_ActivityDevice5;
using Context = CUpti_ActivityContext3;
#elif CUPTI_API_VERSION / 100 == 1300
using Kernel = CUpti_ActivityKernel10;
using Memcpy = CUpti_ActivityMemcpy6;
using PeerMemcpy = CUpti_ActivityMemcpyPtoP4;
using Memset = CUpti_ActivityMemset4;
using CudaEvent = CUpti_ActivityCudaEvent2;
using Device = CUpti_ActivityDevice5;
using Context = CUpti_ActivityContext3;
#elif CUPTI_API_VERSION / 100 == 1305
using Kernel = CUpti_ActivityKernel13;
using Memcpy = CUpti_ActivityMemcpy7;
using PeerMemcpy = CUpti_ActivityMemcpyPtoP5;
using Memset = CUpti_ActivityMemset5;
using CudaEvent = CUpti_ActivityCudaEvent3;
using Device = CUpti_ActivityDevice6;
using Context = CUpti_ActivityContext4;
#else
#error "List this CUPTI version's records"
#endif

#if CUPTI_API_VERSION == 18
using Allocation = CUpti_ActivityMemory3;
using Sync = CUpti_ActivitySynchronization;
using Counter = CUpti_ActivityUnifiedMemoryCounter2;
using Overhead = CUpti_ActivityOverhead;
using Graph = CUpti_ActivityGraphTrace;
#else
using Allocation = CUpti_ActivityMemory4;
using Sync = CUpti_ActivitySynchronization2;
using Counter = CUpti_ActivityUnifiedMemoryCounter3;
using Overhead = CUpti_ActivityOverhead3;
using Graph = CUpti_ActivityGraphTrace2;
#endif

// Kernel names, which CUPTI owns and shares between records.
std::map<std::string, std::string>& shared_names =
    *new std::map<std::string, std::string>;

const char* SharedName(const std::optional<std::string>& name) {
  return name ? shared_names.try_emplace(*name, *name).first->second.c_str()
              : nullptr;
}

// Sets the fields that many activity structs share, where `out` has them.
template <typename Out>
void SetCommon(const Record& in, Out& out) {
  if constexpr (requires { out.start; }) {
    out.start = in.start;
    out.end = in.end;
  }
  if constexpr (requires { out.correlationId; }) {
    out.correlationId = in.correlation;
  }
  if constexpr (requires { out.deviceId; }) out.deviceId = in.device;
  if constexpr (requires { out.contextId; }) out.contextId = in.context;
  if constexpr (requires { out.streamId; }) out.streamId = in.stream;
  if constexpr (requires { out.graphId; }) out.graphId = in.graph;
  if constexpr (requires { out.graphNodeId; }) out.graphNodeId = in.graph_node;
  if constexpr (requires { out.bytes; }) out.bytes = in.bytes;
  if constexpr (requires { out.address; }) out.address = in.address;
  if constexpr (requires { out.processId; }) out.processId = getpid();
  if constexpr (requires { out.copyKind; }) {
    out.copyKind = in.subkind;
    out.srcKind = in.source_memory;
    out.dstKind = in.destination_memory;
    out.flags = in.flags;
  }
}

// Sets the fields that are specific to one activity struct.
template <typename Out>
void SetSpecific(const Record& /*in*/, uint32_t /*thread*/, Out& /*out*/) {}

void SetSpecific(const Record& in, uint32_t thread, CUpti_ActivityAPI& out) {
  out.cbid = CallId(in.name.value_or(""));
  out.threadId = thread;
  out.returnValue = in.flags;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Kernel& out) {
  out.name = SharedName(in.name);
  out.gridX = in.grid[0];
  out.gridY = in.grid[1];
  out.gridZ = in.grid[2];
  out.blockX = in.block[0];
  out.blockY = in.block[1];
  out.blockZ = in.block[2];
  out.registersPerThread = in.registers;
  out.staticSharedMemory = in.static_shared;
  out.dynamicSharedMemory = in.dynamic_shared;
  out.localMemoryPerThread = 0;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Memcpy& out) {
  out.runtimeCorrelationId = in.runtime_correlation;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, PeerMemcpy& out) {
  out.srcDeviceId = in.source_device;
  out.dstDeviceId = in.destination_device;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Memset& out) {
  out.memoryKind = in.destination_memory;
  out.flags = in.flags;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Allocation& out) {
  out.memoryOperationType =
      static_cast<CUpti_ActivityMemoryOperationType>(in.subkind);
  out.memoryKind = static_cast<CUpti_ActivityMemoryKind>(in.destination_memory);
  out.timestamp = in.start;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Sync& out) {
  out.type = static_cast<CUpti_ActivitySynchronizationType>(in.subkind);
  out.cudaEventId = in.event;
#if CUPTI_API_VERSION > 18
  out.returnValue = in.flags;
#endif
}

void SetSpecific(const Record& in, uint32_t /*thread*/, CudaEvent& out) {
  out.eventId = in.event;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Counter& out) {
  out.counterKind =
      static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(in.subkind);
  out.value = in.bytes;
  out.srcId = in.source_device;
  out.dstId = in.destination_device;
  out.flags = in.flags;
  // Garbage, so that a tool that relies on this field is caught.
  out.streamId = 0xBAD;
}

void SetSpecific(const Record& in, uint32_t thread, Overhead& out) {
  out.overheadKind = static_cast<CUpti_ActivityOverheadKind>(in.subkind);
  out.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
  out.objectId.pt.threadId = thread;
#if CUPTI_API_VERSION > 18
  // The tool has to free this pointer.
  out.overheadData = in.bytes == 0 ? nullptr : std::malloc(in.bytes);
#endif
}

#if CUPTI_API_VERSION > 18
// destination_device is the device on which the graph ends, or kNone if that is
// where it began. A device's context id is its number + 1.
void SetSpecific(const Record& in, uint32_t /*thread*/, Graph& out) {
  const bool stays = in.destination_device == kNone;
  out.endDeviceId = stays ? in.device : in.destination_device;
  out.endContextId = stays ? in.context : in.destination_device + 1;
}
#endif

void SetSpecific(const Record& in, uint32_t /*thread*/, Device& out) {
  constexpr const char* kName = "Simulated GPU";
  // From CUDA 13 on, the tool owns the name and has to free it.
  out.name = CUPTI_API_VERSION >= 130000 ? strdup(kName) : kName;
  out.id = in.device;
  out.isCudaVisible = in.flags;
  out.isMigEnabled = 0;
  CUuuid uuid;
  std::iota(uuid.bytes, uuid.bytes + sizeof(uuid),
            static_cast<char>(in.device * 16));
  out.uuid = uuid;
  out.computeCapabilityMajor = 9;
  out.computeCapabilityMinor = 0;
  out.globalMemorySize = uint64_t{80} << 30;
  // As an H100 SXM has, according to its data sheet.
  out.numMultiprocessors = 132;
  out.coreClockRate = 1'980'000;
  out.globalMemoryBandwidth = 3'352'320'000;
}

void SetSpecific(const Record& in, uint32_t /*thread*/, Context& out) {
  out.nullStreamId = in.stream;
}

void SetSpecific(const Record& in, uint32_t /*thread*/,
                 CUpti_ActivityStream& out) {
  out.flag = static_cast<CUpti_ActivityStreamFlag>(in.flags);
  out.priority = 0;
}

// The size of one activity struct, and the functions that write it.
struct Layout {
  size_t size = 0;
  void (*write)(const Record&, uint32_t, uint8_t*) = nullptr;
  void (*write_times)(const Record&, uint8_t*) = nullptr;
};

// The Layout of the struct `Out`. Fields that are not set keep the filler 0xA5,
// so a tool that reads one gets garbage instead of a plausible zero.
template <typename Out>
constexpr Layout kLayout = {
    sizeof(Out),
    [](const Record& in, uint32_t thread, uint8_t* bytes) {
      // Build the record on the stack and copy it. gpuprof may be reading the
      // buffer, and must never see the filler bytes in a field that has a
      // value.
      Out out;
      std::memset(&out, 0xA5, sizeof(Out));
      out.kind = static_cast<CUpti_ActivityKind>(in.kind);
      SetCommon(in, out);
      SetSpecific(in, thread, out);
      std::memcpy(bytes, &out, sizeof(Out));
    },
    // NOLINTNEXTLINE(readability-non-const-parameter): for records with times.
    [](const Record& in, [[maybe_unused]] uint8_t* bytes) {
      if constexpr (requires(Out out) { out.start; }) {
        reinterpret_cast<Out*>(bytes)->start = in.start;
        reinterpret_cast<Out*>(bytes)->end = in.end;
      }
    }};

Layout LayoutOf(uint32_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return kLayout<CUpti_ActivityAPI>;
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return kLayout<Kernel>;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return kLayout<Memcpy>;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return kLayout<PeerMemcpy>;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return kLayout<Memset>;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return kLayout<Allocation>;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return kLayout<Sync>;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
      return kLayout<CudaEvent>;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return kLayout<Counter>;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return kLayout<Overhead>;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return kLayout<Graph>;
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return kLayout<Device>;
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      return kLayout<Context>;
    case CUPTI_ACTIVITY_KIND_STREAM:
      return kLayout<CUpti_ActivityStream>;
    case CUPTI_ACTIVITY_KIND_ENVIRONMENT:
      return kLayout<CUpti_ActivityEnvironment>;
    default:
      return {};
  }
}

struct KnownCall {
  const char* name;
  CUpti_CallbackId id;
};
// CMakeLists.txt generates calls.inc from this version's headers.
constexpr KnownCall kKnownCalls[] = {
#include "calls.inc"
};

bool IsRuntimeCall(const std::string& name) {
  return name.starts_with("cuda") || name.starts_with("__cuda");
}

// Maps the names of API calls to callback ids and back. `names` is keyed by (is
// a runtime call, id).
struct Calls {
  Calls() {
    for (const auto& [name, id] : kKnownCalls) Add(name, id);
  }
  CUpti_CallbackId Add(const std::string& name, CUpti_CallbackId id) {
    const auto [entry, added] = ids.try_emplace(name, id);
    if (added) names[{IsRuntimeCall(name), id}] = entry->first.c_str();
    return entry->second;
  }

  std::mutex mutex;
  std::map<std::string, CUpti_CallbackId> ids;
  std::map<std::pair<bool, CUpti_CallbackId>, const char*> names;
};
Calls& calls = *new Calls;

}  // namespace

size_t RecordSize(uint32_t kind) { return LayoutOf(kind).size; }

void WriteRecord(const Record& record, uint32_t thread, uint8_t* out) {
  const Layout layout = LayoutOf(static_cast<uint32_t>(record.kind));
  if (layout.write != nullptr) layout.write(record, thread, out);
}

void WriteTimes(const Record& record, uint8_t* out) {
  const Layout layout = LayoutOf(static_cast<uint32_t>(record.kind));
  if (layout.write_times != nullptr) layout.write_times(record, out);
}

void PoisonNames() {
  for (auto& [name, shared] : shared_names) shared.assign(shared.size(), '!');
}

CUpti_CallbackId CallId(const std::string& name) {
  const std::scoped_lock lock(calls.mutex);
  return calls.Add(name, 10000 + calls.ids.size());
}

const char* CallName(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::scoped_lock lock(calls.mutex);
  const auto found =
      calls.names.find({domain == CUPTI_CB_DOMAIN_RUNTIME_API, id});
  return found == calls.names.end() ? nullptr : found->second;
}

}  // namespace nvsim
