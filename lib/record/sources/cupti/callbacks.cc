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

// The state domain came with CUDA 12.2, so older headers do not name it.
constexpr auto kStateDomain = static_cast<CUpti_CallbackDomain>(6);
constexpr CUpti_CallbackId kFatalError = 1;
constexpr uint32_t kFirstWithStateDomain = 20;
struct StateNotice {
  CUptiResult result;
  const char* message;
};

// Before CUDA 12.9, refusing a buffer crashes the program.
constexpr uint32_t kFirstToAcceptNoBuffer = 27;

void OnFatalError(SharedState& shared, const StateNotice& notice) {
  static constinit std::atomic<bool> reported = false;
  if (reported.exchange(true)) return;
  absl::NullSafeStringView(notice.message)
      .copy(shared.cause_of_death.data(), shared.cause_of_death.size() - 1);
  shared.dead = true;
  // Lets the drain thread get off the record that it is reading.
  for (int tries = 0; shared.decoding && tries < 1000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  recorder::drain_doorbell.Ring();
}

void OnResource(SharedState& shared, CUpti_CallbackId id, const void* data) {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
    shared.OnCudaReady();
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    shared.OnContextCreated();
  } else if (const auto counters = shared.CurrentCounters()) {
    counters->OnResource(id, *static_cast<const CUpti_ResourceData*>(data));
  }
}

// The reset is about to take the device's records with it.
void FlushBeforeDeviceReset(SharedState& shared) {
  try {
    CuptiThread().Run([&shared] { shared.api.flush_all(0); },
                      shared.cupti_wait_ns);
  } catch (const std::system_error&) {
    return;  // No thread. The launches count as without work.
  }
}

void OnEnteringCall(SharedState& shared, uint8_t roles,
                    const CUpti_CallbackData& call) {
  if ((roles & kHasSourceLine) != 0) {
    shared.call_stacks.Note(call.correlationId);
  }
  if ((roles & kLaunchesGraph) != 0) {
    shared.launches.NoteGraphLaunchId(call.correlationId);
  }
  if ((roles & kUsesManagedMemory) != 0) {
    shared.unified_memory.NoteManagedMemory();
    if (shared.cuda_is_ready) shared.OnCudaReady();
  }
}

void CountDriverCall(SharedState& shared, uint8_t roles,
                     const CUpti_CallbackData& call) {
  // A launch that began before the recording has no record.
  // One byte, because the loader keeps little static TLS for a late dlopen.
  static constinit thread_local uint8_t window_of_entry = 0;
  const auto window = static_cast<uint8_t>(shared.launches.window() % 255 + 1);
  const bool is_graph_launch = (roles & kLaunchesGraph) != 0;
  if (call.callbackSite == CUPTI_API_ENTER) {
    window_of_entry = window;
    if (is_graph_launch) shared.launches.EnterGraphLaunch();
    return;
  }
  const bool saw_whole_call = std::exchange(window_of_entry, 0) == window;
  const absl::Cleanup leave = [&] {
    if (is_graph_launch && saw_whole_call) shared.launches.LeaveGraphLaunch();
  };
  // A capture that has gone wrong ends with an error.
  if ((roles & kEndsCapture) != 0) shared.launches.NoteCaptureEnd();
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) {
    return;
  }
  if ((roles & kBeginsCapture) != 0) shared.launches.NoteCaptureBegin();
  if (!saw_whole_call) return;
  if ((roles & kLaunchesKernel) != 0) shared.launches.NoteKernelLaunch();
  if (is_graph_launch) shared.launches.NoteGraphLaunch();
}

void OnApiCall(SharedState& shared, bool of_driver, CUpti_CallbackId id,
            const CUpti_CallbackData& call) {
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  const bool start = id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart;
  if (of_driver && (start || id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop)) {
    if (entering == start) return;
    const CalledFromCuda where(Caller::kCallback);
    return shared.on_profiler_call.load()(start);
  }
  if (!of_driver && id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020) {
    if (entering) FlushBeforeDeviceReset(shared);
    return;
  }
  const SharedState::Roles& table =
      of_driver ? shared.driver_roles : shared.runtime_roles;
  const uint8_t roles = id < table.size() ? table[id].load() : 0;
  if (entering) OnEnteringCall(shared, roles, call);
  if (!of_driver) return;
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
  SharedState& shared = *SharedState::IfMade();
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  const bool must_lend = shared.api.library.version < kFirstToAcceptNoBuffer;
  Buffer buffer;
  if (shared.InForkedChild()) {
    if (must_lend) buffer = Buffer::Map(BufferPool::kSpareBytes);
  } else {
    try {
      const int64_t now_ns = common::NowNs();
      buffer = shared.buffers.Lend(
          shared.buffers.SizeForThisThread(now_ns, shared.buffer_fill_ns),
          now_ns, must_lend);
    } catch (const std::bad_alloc&) {
      buffer = {};
    }
  }
  *data = buffer.data;
  *size = buffer.size;
  *max_records = 0;
}

void OnBufferCompleted(uint8_t* data, size_t size, size_t filled) {
  SharedState& shared = *SharedState::IfMade();
  if (shared.InForkedChild()) {
    if (size == BufferPool::kSpareBytes) Buffer{data, size}.Unmap();
    return;
  }
  try {
    if (const auto unwanted = shared.buffers.TakeBack(data, filled)) {
      shared.CountAndDiscard(*unwanted);
    }
  } catch (const std::bad_alloc&) {
    shared.CountAndDiscard({data, size, filled});
  }
  recorder::drain_doorbell.Ring();
}

void CUPTIAPI OnEvent(void* /*user_data*/, CUpti_CallbackDomain domain,
                      CUpti_CallbackId id, const void* data) {
  SharedState& shared = *SharedState::IfMade();
  if (shared.InForkedChild() || shared.dead) return;
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  try {
    if (domain == kStateDomain && id == kFatalError) {
      OnFatalError(shared, *static_cast<const StateNotice*>(data));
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
  if (shared.api.library.version >= kFirstWithStateDomain) {
    enable(kStateDomain, kFatalError);
  }
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  enable(CUPTI_CB_DOMAIN_RUNTIME_API,
         CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
}

void NameStream(void* stream, uint32_t name) noexcept {
  SharedState* shared = SharedState::IfMade();
  if (shared == nullptr || shared->InForkedChild() || shared->dead) return;
  try {
    shared->stream_names.Add(shared->api, static_cast<CUstream>(stream), name);
  } catch (const std::bad_alloc&) {
    return;  // The stream goes by its number.
  }
}

}  // namespace gpuprof::cupti
