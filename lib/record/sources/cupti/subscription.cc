// Turns CUPTI's activity kinds and API callbacks on for one window (start() to
// stop()), and off again at its end. The table kKinds says which kinds each
// level of the option gpu_detail enables.
#include "record/sources/cupti/subscription.h"

#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "record/sources/cupti/call_roles.h"
#include "record/sources/cupti/callbacks.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/error_messages.h"

namespace gpuprof::cupti {
namespace {

// When an activity kind is enabled, and what it means if CUPTI refuses it.
enum class Requirement {
  kRequired,  // Recording fails without it.
  kOptional,  // A refusal is reported as a limitation.
  // Optional, and also dumped for objects created before recording began.
  kResource,
  kForWholeGraphs,  // Optional, and enabled only for graphs=whole.
  // Optional. Before CUDA 12.9, SYNCHRONIZATION enables it implicitly, so a
  // refusal is not reported there.
  kWithSynchronization,
};

struct Kind {
  CUpti_ActivityKind kind;
  const char* name;
  Requirement requirement;
  GpuDetail min_detail = GpuDetail::kKernels;
};

// The kinds, in the order of enabling. API calls come before GPU work, so that
// every recorded kernel has a recorded launch. CONCURRENT_KERNEL is used
// because KERNEL would serialize the GPU. Synchronization records are enabled
// only with gpu_detail=full, because on CUDA 12.8 they time events on the
// device, which can make streams wait for each other.
constexpr Kind kKinds[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, "devices", Requirement::kResource},
    {CUPTI_ACTIVITY_KIND_CONTEXT, "contexts", Requirement::kResource},
    {CUPTI_ACTIVITY_KIND_STREAM, "streams", Requirement::kResource},
    {CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls", Requirement::kRequired,
     GpuDetail::kStandard},
    {CUPTI_ACTIVITY_KIND_DRIVER, "driver calls", Requirement::kRequired,
     GpuDetail::kStandard},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels", Requirement::kRequired},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies", Requirement::kRequired},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies", Requirement::kOptional},
    {CUPTI_ACTIVITY_KIND_MEMSET, "memsets", Requirement::kOptional},
    {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "whole graphs",
     Requirement::kForWholeGraphs},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, "overhead", Requirement::kOptional},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronisation",
     Requirement::kOptional, GpuDetail::kFull},
    {CUPTI_ACTIVITY_KIND_CUDA_EVENT, "events",
     Requirement::kWithSynchronization, GpuDetail::kFull},
    {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations", Requirement::kOptional,
     GpuDetail::kFull},
};

constexpr uint32_t kMinVersionForEvents = 27;  // CUDA 12.9

bool IsCallKind(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_RUNTIME ||
         kind == CUPTI_ACTIVITY_KIND_DRIVER;
}

bool IsResourceKind(CUpti_ActivityKind kind) {
  return absl::c_any_of(kKinds, [kind](const Kind& entry) {
    return entry.kind == kind && entry.requirement == Requirement::kResource;
  });
}

// cuCtxGetCurrent fails before cuInit and initializes nothing, so it serves as
// the test. A thread that is already inside CUDA must not call it, but there
// the answer is known: in a CUPTI callback CUDA is initialized, and during
// cuInit it is not yet.
bool IsCudaInitialized(const Api& api) {
  if (const Caller caller = CalledFromCuda::current();
      caller != Caller::kProgram) {
    return caller == Caller::kCallback;
  }
  CUcontext context = nullptr;
  return api.current_context(&context) == CUDA_SUCCESS;
}

}  // namespace

absl::Status Subscription::Begin(const Options& options) {
  // Subscribing comes first, because only that reveals whether another tool
  // holds CUPTI.
  CUptiResult result = acquired_ ? CUPTI_SUCCESS : subscriber_.Acquire(options);
  acquired_ = result == CUPTI_SUCCESS;
  if (acquired_) result = subscriber_.RegisterBuffers();
  if (result != CUPTI_SUCCESS) return absl::UnavailableError(Explain(result));
  has_buffer_callbacks_ = true;
  subscriber_.SetBuffersZeroed(true);
  shared_.stream_names.SetSubscribed(true);
  // A launch that raced with the last stop() may have left CUPTI a buffer that
  // will be discarded. Flush it, or this window's first records would go into
  // it.
  if (shared_.buffers.HasOutstandingToDiscard()) {
    shared_.api.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
  std::ignore = subscriber_.TakeDroppedRecords();  // Resets the count.
  shared_.discarded_records = 0;

  if (options.unified_memory && options.gpu_detail != GpuDetail::kKernels) {
    shared_.unified_memory.Request(options.gpu_detail != GpuDetail::kFull);
  }
  EnableEventCallbacks(shared_);
  // Makes OnCudaReady sample the clock again for this window.
  shared_.cuda_is_ready = false;
  if (IsCudaInitialized(shared_.api)) shared_.OnCudaReady();
  shared_.call_stacks.SetEnabled(options.source_lines);
  absl::Status status = EnableKinds(options);
  if (!status.ok()) return status;
  // The counting of launches starts last, so that every counted launch has a
  // record.
  shared_.launches.Reset();
  shared_.measured_launches.Clear();
  shared_.graph_nodes.Take();
  EnableApiCallbacks(options);
  return absl::OkStatus();
}

void Subscription::ForEachCall(CallVisitor visit) const {
  for (const CUpti_CallbackDomain domain :
       {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (CUpti_CallbackId id = 1; id < shared_.driver_roles.size(); ++id) {
      const char* name = nullptr;
      if (shared_.is_shut_down) return;
      if (shared_.api.callback_name(domain, id, &name) == CUPTI_SUCCESS &&
          name != nullptr) {
        visit(domain, id, name);
      }
    }
  }
}

void Subscription::EnableCallback(CUpti_CallbackDomain domain,
                                  CUpti_CallbackId id) {
  if (subscriber_.EnableCallback(true, domain, id) == CUPTI_SUCCESS) {
    callbacks_.emplace(domain, id);
  }
}

void Subscription::EnableApiCallbacks(const Options& options) {
  const int ignored_roles = options.source_lines ? 0 : kNeedsCallStack;
  ForEachCall([&](auto domain, CUpti_CallbackId id, const char* name) {
    const auto roles = static_cast<uint8_t>(RolesOfCall(name) & ~ignored_roles);
    (domain == CUPTI_CB_DOMAIN_DRIVER_API ? shared_.driver_roles
                                          : shared_.runtime_roles)[id] = roles;
    if (roles != 0) EnableCallback(domain, id);
  });
  // A node is of use only with the records of graph launches and their kernels.
  if (shared_.api.graph_node_id != nullptr && !shared_.traces_whole_graphs &&
      options.gpu_detail != GpuDetail::kKernels) {
    EnableCallback(CUPTI_CB_DOMAIN_RESOURCE,
                   CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    EnableCallback(CUPTI_CB_DOMAIN_RESOURCE,
                   CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  }
}

void Subscription::AttachCounters(const std::shared_ptr<Counters>& counters) {
  shared_.SetCounters(counters);
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_LOADED,
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING}) {
    EnableCallback(CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  ForEachCall([&](auto domain, CUpti_CallbackId id, const char* name) {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && counters->Watches(name)) {
      EnableCallback(domain, id);
    }
  });
}

absl::Status Subscription::EnableKinds(const Options& options) {
  limitations_.clear();
  // Disabling GRAPH_TRACE does not bring the records of graph nodes back.
  if (shared_.traces_whole_graphs && options.graphs == Graphs::kNodes) {
    limitations_.emplace_back(
        "CUDA graphs are recorded whole, because CUPTI cannot record their "
        "nodes again after a window with graphs=whole");
  }
  if (options.gpu_detail == GpuDetail::kFull) {
    subscriber_.SkipFailedQueries();
  }
  std::vector<std::string> refused;
  for (const auto& [kind, name, requirement, min_detail] : kKinds) {
    const bool for_graphs = requirement == Requirement::kForWholeGraphs;
    if (options.gpu_detail < min_detail ||
        (for_graphs && options.graphs != Graphs::kWhole &&
         !shared_.traces_whole_graphs)) {
      continue;
    }
    const CUptiResult result = requirement == Requirement::kResource
                                   ? subscriber_.EnableAndDump(kind)
                                   : subscriber_.Enable(kind);
    if (result == CUPTI_SUCCESS) {
      if (!absl::c_linear_search(kinds_, kind)) kinds_.push_back(kind);
      shared_.traces_whole_graphs |= for_graphs;
    } else if (requirement == Requirement::kRequired) {
      return absl::UnavailableError(
          absl::StrCat("cannot record ", name, ": ", Explain(result)));
    } else if (requirement != Requirement::kWithSynchronization ||
               shared_.api.library.version >= kMinVersionForEvents) {
      refused.emplace_back(name);
    }
  }
  if (!refused.empty()) {
    limitations_.push_back("CUPTI refused " + absl::StrJoin(refused, ", "));
  }
  if (options.gpu_detail != GpuDetail::kKernels) {
    FilterCalls(options.gpu_detail);
  }
  return absl::OkStatus();
}

// If this CUPTI cannot filter calls, RecordDecoder drops the unwanted ones.
void Subscription::FilterCalls(GpuDetail detail) const {
  if (!subscriber_.can_filter_calls()) return;
  ForEachCall([&](auto domain, CUpti_CallbackId id, const char* name) {
    subscriber_.SetCallEnabled(IsRecordedCall(name, detail), domain, id);
  });
}

// A graph that was captured while the RUNTIME and DRIVER kinds were enabled
// produces no node records once those kinds have been disabled. So if the
// process has made a stream capture, StopRecords leaves the two kinds enabled,
// and turns off the records of each API function instead. FilterCalls does that
// when given kKernels, the detail that includes no calls.
void Subscription::KeepCallKindsForGraphs() {
  if (!shared_.launches.has_captured() || !subscriber_.can_filter_calls() ||
      std::erase_if(kinds_, IsCallKind) == 0) {
    return;
  }
  FilterCalls(GpuDetail::kKernels);
  // With CUPTI's multi-subscriber functions (V2), unsubscribing would disable
  // the kinds. So gpuprof stays subscribed, which under V2 does not block other
  // tools.
  if (subscriber_.uses_v2() &&
      !std::exchange(shared_.keeps_subscription_for_graphs, true)) {
    subscriber_.Acquire({});
  }
}

void Subscription::StopRecords(bool taken_over) {
  for (const auto& [domain, id] : std::exchange(callbacks_, {})) {
    if (!shared_.is_shut_down) subscriber_.EnableCallback(false, domain, id);
  }
  shared_.SetCounters(nullptr);
  if (!std::exchange(has_buffer_callbacks_, false)) return;
  const bool unified_memory = shared_.unified_memory.CancelRequest();
  // Disable only the device, context and stream kinds. The tool that has taken
  // over the records needs the rest.
  if (taken_over) {
    std::erase_if(
        kinds_, [](CUpti_ActivityKind kind) { return !IsResourceKind(kind); });
  }
  KeepCallKindsForGraphs();
  for (; !kinds_.empty() && !shared_.is_shut_down; kinds_.pop_back()) {
    subscriber_.Disable(kinds_.back());
  }
  if (unified_memory && !shared_.is_shut_down) {
    subscriber_.Disable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  }
  if (shared_.is_shut_down) return;
  subscriber_.SetBuffersZeroed(false);
  if (taken_over) return;
  shared_.api.flush_all(0);
  // A forced flush loses the timestamps of running work for every subscriber,
  // so it is used only if CUPTI still holds buffers.
  if (!shared_.is_shut_down && shared_.buffers.HasOutstanding()) {
    shared_.api.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
}

void Subscription::End() {
  StopRecords(/*taken_over=*/false);
  shared_.call_stacks.SetEnabled(false);
  if (!std::exchange(acquired_, false)) return;
  if (subscriber_.is_last_user()) shared_.stream_names.SetSubscribed(false);
  if (!shared_.is_shut_down) subscriber_.Release();
}

}  // namespace gpuprof::cupti
