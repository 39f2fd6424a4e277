#include "record/sources/cupti/subscription.h"

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "record/sources/cupti/call_roles.h"
#include "record/sources/cupti/callbacks.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/results.h"

namespace gpuprof::cupti {
namespace {

enum class Need {
  kEssential,
  kOptional,
  // Optional, and wanted also for what was made before recording began.
  kResource,
  kForWholeGraphs,
  // Before CUDA 12.9 it comes with SYNCHRONIZATION, and may be refused alone.
  kWithSynchronization,
};

struct Kind {
  CUpti_ActivityKind kind;
  const char* name;
  Need need;
  GpuDetail from_detail = GpuDetail::kKernels;
};

// Calls come before GPU work, so that each kernel's launch is on record. The
// plain KERNEL kind would serialise the GPU. On CUDA 12.8, synchronization
// records time events on the device, which can make streams wait for each
// other.
constexpr Kind kKinds[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, "devices", Need::kResource},
    {CUPTI_ACTIVITY_KIND_CONTEXT, "contexts", Need::kResource},
    {CUPTI_ACTIVITY_KIND_STREAM, "streams", Need::kResource},
    {CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls", Need::kEssential,
     GpuDetail::kStandard},
    {CUPTI_ACTIVITY_KIND_DRIVER, "driver calls", Need::kEssential,
     GpuDetail::kStandard},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels", Need::kEssential},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies", Need::kEssential},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies", Need::kOptional},
    {CUPTI_ACTIVITY_KIND_MEMSET, "memsets", Need::kOptional},
    {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "whole graphs", Need::kForWholeGraphs},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, "overhead", Need::kOptional},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronisation", Need::kOptional,
     GpuDetail::kFull},
    {CUPTI_ACTIVITY_KIND_CUDA_EVENT, "events", Need::kWithSynchronization,
     GpuDetail::kFull},
    {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations", Need::kOptional,
     GpuDetail::kFull},
};

constexpr uint32_t kFirstWithSeparateEvents = 27;  // CUDA 12.9

bool IsCallKind(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_RUNTIME ||
         kind == CUPTI_ACTIVITY_KIND_DRIVER;
}

bool IsResourceKind(CUpti_ActivityKind kind) {
  return absl::c_any_of(kKinds, [kind](const Kind& known) {
    return known.kind == kind && known.need == Need::kResource;
  });
}

// This query fails before cuInit, and initialises nothing.
bool CudaIsInitialised(const Api& api) {
  if (const Caller caller = CalledFromCuda::current();
      caller != Caller::kProgram) {
    return caller == Caller::kCallback;
  }
  CUcontext context = nullptr;
  return api.current_context(&context) == CUDA_SUCCESS;
}

}  // namespace

absl::Status Subscription::Begin(const Options& options) {
  // First, because it alone tells whether another tool holds CUPTI.
  CUptiResult result = acquired_ ? CUPTI_SUCCESS : subscriber_.Acquire(options);
  acquired_ = result == CUPTI_SUCCESS;
  if (acquired_) result = subscriber_.ConnectBuffers();
  if (result != CUPTI_SUCCESS) return absl::UnavailableError(Explain(result));
  lending_buffers_ = true;
  subscriber_.PromiseZeroedBuffers(true);
  shared_.stream_names.SetClaimed(true);
  // A launch that raced with the last stop() may have left CUPTI a buffer,
  // which would take this window's first records to be thrown away with it.
  if (shared_.buffers.HasUnwantedLoan()) {
    shared_.api.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
  std::ignore = subscriber_.TakeDroppedRecords();  // From before the window.
  shared_.discarded_records = 0;

  if (options.unified_memory && options.gpu_detail != GpuDetail::kKernels) {
    shared_.unified_memory.Want(options.gpu_detail != GpuDetail::kFull);
  }
  EnableEventCallbacks(shared_);
  shared_.cuda_is_ready = false;  // So that this window gets its clock.
  if (CudaIsInitialised(shared_.api)) shared_.OnCudaReady();
  shared_.call_stacks.SetWanted(options.source_lines);
  absl::Status status = EnableKinds(options);
  if (!status.ok()) return status;
  // Last, so that each launch that is counted has a record.
  shared_.launches.Reset();
  EnableCallCallbacks(options);
  return absl::OkStatus();
}

void Subscription::ForEachCall(CallVisitor visit) const {
  for (const CUpti_CallbackDomain domain :
       {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (CUpti_CallbackId id = 1; id < shared_.driver_roles.size(); ++id) {
      const char* name = nullptr;
      if (shared_.dead) return;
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

void Subscription::EnableCallCallbacks(const Options& options) {
  const int unwanted = options.source_lines ? 0 : kHasSourceLine;
  ForEachCall([&](CUpti_CallbackDomain domain, CUpti_CallbackId id,
                  const char* name) {
    const auto roles = static_cast<uint8_t>(RolesOfCall(name) & ~unwanted);
    (domain == CUPTI_CB_DOMAIN_DRIVER_API ? shared_.driver_roles
                                          : shared_.runtime_roles)[id] = roles;
    if (roles != 0) EnableCallback(domain, id);
  });
}

void Subscription::Serve(const std::shared_ptr<Counters>& counters) {
  shared_.SetCounters(counters);
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_LOADED,
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING}) {
    EnableCallback(CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  ForEachCall(
      [&](CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name) {
        if (domain == CUPTI_CB_DOMAIN_DRIVER_API && counters->Watches(name)) {
          EnableCallback(domain, id);
        }
      });
}

absl::Status Subscription::EnableKinds(const Options& options) {
  shortcomings_.clear();
  // Disabling GRAPH_TRACE does not bring the records of graph nodes back.
  if (shared_.traces_whole_graphs && options.graphs == Graphs::kNodes) {
    shortcomings_.emplace_back(
        "CUDA graphs are recorded whole, because CUPTI cannot go back to their "
        "nodes after a window with graphs=whole");
  }
  if (options.gpu_detail == GpuDetail::kFull) {
    subscriber_.LeaveOutFailedQueries();
  }
  std::vector<std::string> refused;
  for (const auto& [kind, name, need, from_detail] : kKinds) {
    const bool for_graphs = need == Need::kForWholeGraphs;
    if (options.gpu_detail < from_detail ||
        (for_graphs && options.graphs != Graphs::kWhole &&
         !shared_.traces_whole_graphs)) {
      continue;
    }
    const CUptiResult result = need == Need::kResource
                                   ? subscriber_.EnableAndDump(kind)
                                   : subscriber_.Enable(kind);
    if (result == CUPTI_SUCCESS) {
      if (!absl::c_linear_search(enabled_, kind)) enabled_.push_back(kind);
      shared_.traces_whole_graphs |= for_graphs;
    } else if (need == Need::kEssential) {
      return absl::UnavailableError(
          absl::StrCat("cannot record ", name, ": ", Explain(result)));
    } else if (need != Need::kWithSynchronization ||
               shared_.api.library.version >= kFirstWithSeparateEvents) {
      refused.emplace_back(name);
    }
  }
  if (!refused.empty()) {
    shortcomings_.push_back("CUPTI refused " + absl::StrJoin(refused, ", "));
  }
  if (options.gpu_detail != GpuDetail::kKernels) {
    ChooseCalls(options.gpu_detail);
  }
  return absl::OkStatus();
}

// Where CUPTI cannot choose, RecordDecoder leaves the other calls out.
void Subscription::ChooseCalls(GpuDetail detail) const {
  if (!subscriber_.can_choose_calls()) return;
  ForEachCall(
      [&](CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name) {
        subscriber_.ChooseCall(IsRecordedCall(name, detail), domain, id);
      });
}

// A graph that was captured while the RUNTIME and DRIVER kinds were enabled has
// no node records once they have been disabled. So they stay enabled, with
// every call switched off.
void Subscription::KeepCallKindsForGraphs() {
  if (!shared_.launches.has_captured() || !subscriber_.can_choose_calls() ||
      std::erase_if(enabled_, IsCallKind) == 0) {
    return;
  }
  ChooseCalls(GpuDetail::kKernels);
  // With V2 the kinds end with the subscription, which keeps no other tool out.
  if (subscriber_.uses_v2() &&
      !std::exchange(shared_.keeps_subscription_for_graphs, true)) {
    subscriber_.Acquire({});
  }
}

void Subscription::StopRecords(bool taken_over) {
  for (const auto& [domain, id] : std::exchange(callbacks_, {})) {
    if (!shared_.dead) subscriber_.EnableCallback(false, domain, id);
  }
  shared_.SetCounters(nullptr);
  if (!std::exchange(lending_buffers_, false)) return;
  const bool unified_memory = shared_.unified_memory.Withdraw();
  if (taken_over) {
    std::erase_if(enabled_, [](CUpti_ActivityKind kind) {
      return !IsResourceKind(kind);
    });
  }
  KeepCallKindsForGraphs();
  for (; !enabled_.empty() && !shared_.dead; enabled_.pop_back()) {
    subscriber_.Disable(enabled_.back());
  }
  if (unified_memory && !shared_.dead) {
    subscriber_.Disable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  }
  if (shared_.dead) return;
  subscriber_.PromiseZeroedBuffers(false);
  if (taken_over) return;
  shared_.api.flush_all(0);
  // A forced flush takes the times of running work from every subscriber.
  if (!shared_.dead && shared_.buffers.HasLoans()) {
    shared_.api.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
}

void Subscription::End() {
  StopRecords(/*taken_over=*/false);
  shared_.call_stacks.SetWanted(false);
  if (!std::exchange(acquired_, false)) return;
  if (subscriber_.is_last_holder()) shared_.stream_names.SetClaimed(false);
  if (!shared_.dead) subscriber_.Release();
}

}  // namespace gpuprof::cupti
