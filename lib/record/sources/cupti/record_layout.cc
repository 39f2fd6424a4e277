// Reads CUPTI's activity records whichever CUPTI version wrote them. Records
// are accessed through the structs of CUDA 12.0, and fields that later versions
// appended are read only if the loaded CUPTI is new enough.
#include "record/sources/cupti/record_layout.h"

#include <climits>
#include <cstdlib>
#include <cstring>

namespace gpuprof::cupti {
namespace {

// Each Tail struct holds the fields that follow those of CUDA 12.0, in CUPTI
// versions from kMinVersion on.
struct GraphTail {
  static constexpr uint32_t kMinVersion = 21;  // CUDA 12.3
  uint32_t end_device;
  uint32_t end_context;
};
struct OverheadTail {
  static constexpr uint32_t kMinVersion = 22;  // CUDA 12.4
  uint32_t correlation;
  uint32_t reserved;
  void* details;
};
struct SyncTail {
  static constexpr uint32_t kMinVersion = 26;  // CUDA 12.8
  uint64_t event_sync_id;
  uint32_t result;
};

// Returns the fields that follow `record` in its buffer, or nullopt if the
// loaded CUPTI is too old to write them.
template <typename Tail, typename Record>
std::optional<Tail> TailOf(const Api& api, const Record& record) {
  if (api.library.version < Tail::kMinVersion) return std::nullopt;
  Tail tail;
  std::memcpy(&tail, &record + 1, sizeof(tail));
  return tail;
}

template <typename Record>
WorkRecord WorkOf(const CUpti_Activity& activity) {
  const auto& record = As<Record>(activity);
  return {.stream_id = {record.deviceId, record.contextId, record.streamId},
          .start = record.start,
          .end = record.end,
          .correlation = record.correlationId,
          .graph = record.graphId};
}

}  // namespace

std::optional<WorkRecord> AsWork(const CUpti_Activity& record) {
  WorkRecord work;
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      work = WorkOf<CUpti_ActivityKernel9>(record);
      work.is_kernel = true;
      work.kernel_name = As<CUpti_ActivityKernel9>(record).name;
      return work;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      work = WorkOf<CUpti_ActivityMemcpy5>(record);
      // The driver call inside a runtime call does not always get a record, so
      // the copy is linked to the runtime call if there is one.
      if (const uint32_t id =
              As<CUpti_ActivityMemcpy5>(record).runtimeCorrelationId) {
        work.correlation = id;
      }
      return work;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return WorkOf<CUpti_ActivityMemcpyPtoP4>(record);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return WorkOf<CUpti_ActivityMemset4>(record);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return WorkOf<CUpti_ActivityGraphTrace>(record);
    default:
      return std::nullopt;
  }
}

bool IsFilledIn(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: {
      const auto& call = As<CUpti_ActivityAPI>(record);
      return call.end != 0 && call.cbid != 0 && call.threadId != 0 &&
             call.correlationId != 0;
    }
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return As<CUpti_ActivitySynchronization>(record).end != 0;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return As<CUpti_ActivityOverhead>(record).end != 0;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return As<CUpti_ActivityUnifiedMemoryCounter2>(record).start != 0;
    default:
      return true;
  }
}

void FreeOwnedParts(const Api& api, const CUpti_Activity& record) {
  // CUPTI owns a device's name in CUDA 12. From CUDA 13 on, the client frees
  // it.
  if (record.kind == CUPTI_ACTIVITY_KIND_DEVICE &&
      api.library.version >= kCupti13) {
    std::free(const_cast<char*>(As<CUpti_ActivityDevice4>(record).name));
  }
  // "Command buffer full" records carry allocated details. A program that runs
  // far ahead of its GPU gets such records with its launches.
  if (record.kind == CUPTI_ACTIVITY_KIND_OVERHEAD) {
    const auto tail =
        TailOf<OverheadTail>(api, As<CUpti_ActivityOverhead>(record));
    if (tail) std::free(tail->details);
  }
}

bool Succeeded(const Api& api, const CUpti_ActivitySynchronization& sync) {
  const auto tail = TailOf<SyncTail>(api, sync);
  return !tail || tail->result == CUDA_SUCCESS;
}

std::optional<format::StreamId> StreamIdOfGraph(
    const Api& api, const CUpti_ActivityGraphTrace& graph) {
  constexpr uint32_t kHost = INT_MAX;
  if (graph.deviceId != kHost) {
    return format::StreamId{graph.deviceId, graph.contextId, graph.streamId};
  }
  const auto tail = TailOf<GraphTail>(api, graph);
  if (!tail || tail->end_device == kHost) return std::nullopt;
  return format::StreamId{tail->end_device, tail->end_context, graph.streamId};
}

}  // namespace gpuprof::cupti
