// The functions that CUPTI calls, on the program's threads or on its own. The
// buffer callbacks hand out and take back activity buffers. OnEvent handles
// CUDA API calls (to count launches and capture call stacks), resource events
// such as a new context, and CUPTI's fatal errors.
#include "record/sources/cupti/callbacks.h"

#include <cerrno>
#include <chrono>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/clock/ticks.h"
#include "record/recorder/doorbell.h"
#include "record/sources/cupti/call_ids.h"
#include "record/sources/cupti/call_roles.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/cupti_thread.h"
#include "record/sources/cupti/shared_state.h"

namespace gpuprof::cupti {
namespace {

// CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR and CUpti_StateData. They
// were added in CUDA 12.2 (CUPTI version 20), so older headers do not declare
// them.
constexpr auto kStateDomain = static_cast<CUpti_CallbackDomain>(6);
constexpr CUpti_CallbackId kFatalError = 1;
constexpr uint32_t kMinForStateDomain = 20;
struct StateData {
  CUptiResult result;
  const char* message;
};

// CUPTI's version in CUDA 12.9. Before it, refusing a buffer request crashes
// the program.
constexpr uint32_t kMinForNullBuffer = 27;

void OnFatalError(SharedState& shared, const StateData& state) {
  static constinit std::atomic<bool> reported = false;
  if (reported.exchange(true)) return;
  absl::NullSafeStringView(state.message)
      .copy(shared.fatal_error.data(), shared.fatal_error.size() - 1);
  shared.is_shut_down = true;
  // CUPTI frees the strings that records point to once this callback returns.
  // Waits up to 1 s for the drain thread (gpuprof's background thread, which
  // writes the trace) to finish its current record.
  for (int tries = 0; shared.is_decoding && tries < 1000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  recorder::drain_doorbell.Ring();
}

// Instantiating a graph also creates nodes, and then reports them as clones.
void OnGraphNode(SharedState& shared, CUpti_CallbackId id,
                 const CUpti_ResourceData& resource) {
  const auto* data =
      static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
  if (data == nullptr || data->node == nullptr) return;
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    if (!shared.launches.is_capturing()) return;
    shared.graph_nodes.Add(shared.api, data->node, nullptr);
  } else if (shared.launches.has_captured() && data->originalNode != nullptr) {
    shared.graph_nodes.Add(shared.api, data->node, data->originalNode);
  }
}

void OnResource(SharedState& shared, CUpti_CallbackId id, const void* data) {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
    shared.OnCudaReady();
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    shared.OnContextCreated();
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED ||
             id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    OnGraphNode(shared, id, *static_cast<const CUpti_ResourceData*>(data));
  } else if (const auto counters = shared.CurrentCounters()) {
    counters->OnResource(id, *static_cast<const CUpti_ResourceData*>(data));
  }
}

// cudaDeviceReset destroys the device's unflushed records.
void FlushBeforeDeviceReset(SharedState& shared) {
  try {
    CuptiThread().Run([&shared] { shared.api.flush_all(0); },
                      shared.cupti_timeout_ns);
  } catch (const std::system_error&) {
    // No thread could be started. The launches will count as having no record.
    return;
  }
}

// `roles` holds the CallRole flags of the API function; see call_roles.h.
void OnEnteringCall(SharedState& shared, uint8_t roles,
                    const CUpti_CallbackData& call) {
  if ((roles & kNeedsCallStack) != 0) {
    shared.call_stacks.Capture(call.correlationId);
  }
  if ((roles & kLaunchesGraph) != 0) {
    shared.launches.AddGraphLaunchId(call.correlationId);
  }
  if ((roles & kUsesManagedMemory) != 0) {
    shared.unified_memory.OnManagedMemoryUsed();
    // OnCudaReady enables the unified-memory records, which were put off until
    // the first use of managed memory. If CUDA is not yet initialized, the
    // cuInit callback does it.
    if (shared.cuda_is_ready) shared.OnCudaReady();
  }
}

// Counts successful launches and tracks stream captures. It is called on both
// entry to and exit from a driver call.
void CountDriverCall(SharedState& shared, uint8_t roles,
                     const CUpti_CallbackData& call) {
  // A launch that began before the recording window (start() to stop()) has no
  // record and must not be counted. So the entry callback stores (window number
  // % 255 + 1) in entry_window, and the exit callback compares it. Zero means
  // "not in a call". The variable is one byte because the loader reserves
  // little static TLS for libraries loaded by dlopen.
  static constinit thread_local uint8_t entry_window = 0;
  const auto window = static_cast<uint8_t>(shared.launches.window() % 255 + 1);
  const bool is_graph_launch = (roles & kLaunchesGraph) != 0;
  if (call.callbackSite == CUPTI_API_ENTER) {
    entry_window = window;
    if (is_graph_launch) shared.launches.EnterGraphLaunch();
    return;
  }
  const bool saw_whole_call = std::exchange(entry_window, 0) == window;
  const absl::Cleanup leave = [&] {
    if (is_graph_launch && saw_whole_call) shared.launches.LeaveGraphLaunch();
  };
  // Checked before the result, because an invalidated capture ends with an
  // error.
  if ((roles & kEndsCapture) != 0) shared.launches.OnCaptureEnd();
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) {
    return;
  }
  if ((roles & kBeginsCapture) != 0) shared.launches.OnCaptureBegin();
  if (!saw_whole_call) return;
  if ((roles & kLaunchesKernel) != 0) shared.launches.CountKernelLaunch();
  if (is_graph_launch) shared.launches.CountGraphLaunch();
}

void OnApiCall(SharedState& shared, bool is_driver, CUpti_CallbackId id,
               const CUpti_CallbackData& call) {
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  const bool start = id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart;
  if (is_driver && (start || id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop)) {
    // Acts on exit from cuProfilerStart and on entry to cuProfilerStop, so that
    // neither call lies inside the recording.
    if (entering == start) return;
    const CalledFromCuda caller(Caller::kCallback);
    return shared.on_profiler_call.load()(start);
  }
  if (!is_driver && id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020) {
    if (entering) FlushBeforeDeviceReset(shared);
    return;
  }
  const SharedState::Roles& table =
      is_driver ? shared.driver_roles : shared.runtime_roles;
  const uint8_t roles = id < table.size() ? table[id].load() : 0;
  if (entering) OnEnteringCall(shared, roles, call);
  if (!is_driver) return;
  CountDriverCall(shared, roles, call);
  if (const auto counters = shared.CurrentCounters();
      counters != nullptr &&
      counters->Watches(absl::NullSafeStringView(call.functionName))) {
    counters->OnDriverCall(call);
  }
}

}  // namespace

void CUPTIAPI OnBufferRequested(uint8_t** data, size_t* size,
                                size_t* max_records) {
  SharedState& shared = *SharedState::GetIfCreated();
  const absl::Cleanup restore_errno = [error = errno] { errno = error; };
  // A forked child must not use the pool, whose mutex may be locked forever. It
  // gives CUPTI a throwaway buffer if this version of CUPTI would crash without
  // one, and otherwise none.
  const bool needs_buffer = shared.api.library.version < kMinForNullBuffer;
  Buffer buffer;
  if (shared.InForkedChild()) {
    if (needs_buffer) buffer = Buffer::Map(BufferPool::kSpareBytes);
  } else {
    try {
      const int64_t now_ns = common::NowNs();
      buffer = shared.buffers.Issue(
          shared.buffers.SizeForThisThread(now_ns, shared.target_fill_ns),
          now_ns, needs_buffer);
    } catch (const std::bad_alloc&) {
      buffer = {};
    }
  }
  *data = buffer.data;
  *size = buffer.size;
  *max_records = 0;
}

void OnBufferCompleted(uint8_t* data, size_t size, size_t filled) {
  SharedState& shared = *SharedState::GetIfCreated();
  if (shared.InForkedChild()) {
    if (size == BufferPool::kSpareBytes) Buffer{data, size}.Unmap();
    return;
  }
  try {
    if (const auto discarded = shared.buffers.Complete(data, filled)) {
      shared.CountAndDiscard(*discarded);
    }
  } catch (const std::bad_alloc&) {
    shared.CountAndDiscard({data, size, filled});
  }
  recorder::drain_doorbell.Ring();
}

void CUPTIAPI OnEvent(void* /*user_data*/, CUpti_CallbackDomain domain,
                      CUpti_CallbackId id, const void* data) {
  SharedState& shared = *SharedState::GetIfCreated();
  if (shared.InForkedChild() || shared.is_shut_down) return;
  const absl::Cleanup restore_errno = [error = errno] { errno = error; };
  try {
    if (domain == kStateDomain && id == kFatalError) {
      OnFatalError(shared, *static_cast<const StateData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      OnResource(shared, id, data);
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API ||
               domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
      OnApiCall(shared, domain == CUPTI_CB_DOMAIN_DRIVER_API, id,
                *static_cast<const CUpti_CallbackData*>(data));
    }
  } catch (const std::bad_alloc&) {
    ++shared.discarded_records;
  }
}

void EnableEventCallbacks(const SharedState& shared) {
  const auto enable = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    shared.subscriber.EnableCallback(true, domain, id);
  };
  if (shared.api.library.version >= kMinForStateDomain) {
    enable(kStateDomain, kFatalError);
  }
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  enable(CUPTI_CB_DOMAIN_RUNTIME_API,
         CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
}

void NameStream(void* stream, uint32_t name) noexcept {
  SharedState* shared = SharedState::GetIfCreated();
  if (shared == nullptr || shared->InForkedChild()) return;
  if (shared->is_shut_down) return;
  try {
    shared->stream_names.Add(shared->api, static_cast<CUstream>(stream), name);
  } catch (const std::bad_alloc&) {
    return;  // The stream keeps its numeric id.
  }
}

}  // namespace gpuprof::cupti
