// The three entry points that subscribe to CUPTI: Attach records a window,
// WatchProfilerCalls watches for cudaProfilerStart and cudaProfilerStop, and
// WarmUp gets CUPTI's slow start-up done before a window. cupti_source.h
// documents the last two, and EndWarmUp.
#include "record/sources/cupti/attach.h"

#include <utility>

#include "common/identity/run_metadata.h"
#include "record/sources/cupti/activity_source.h"
#include "record/sources/cupti/call_ids.h"
#include "record/sources/cupti/callbacks.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/error_messages.h"

namespace gpuprof::cupti {
namespace {

// Loads CUPTI and returns the process-wide state, or the reason why CUPTI must
// not be called now.
absl::StatusOr<SharedState*> GetUsableState(const Options& options) {
  if (torch_profiler_is_running) {
    return absl::UnavailableError("torch.profiler is running and uses CUPTI");
  }
  const absl::StatusOr<const Api*> api = LoadApi(options.cupti_library);
  if (!api.ok()) return api.status();
  SharedState& shared = SharedState::Get(**api);
  common::SetMetadata(format::Metadata::Kind::kVersion, "CUPTI",
                      CuptiVersionText(shared.api.library.version))
      .IgnoreError();
  if (shared.is_shut_down) {
    return absl::UnavailableError(FatalErrorMessage(shared));
  }
  // A call that timed out earlier is still blocked inside CUPTI.
  if (CuptiThread::AnyIsBusy()) {
    return absl::UnavailableError(CuptiTimeoutMessage());
  }
  return &shared;
}

// Acquires the subscriber and never releases it, so that gpuprof stays
// subscribed. Then enables the callbacks for cuProfilerStart and
// cuProfilerStop, the driver's forms of cudaProfilerStart and cudaProfilerStop.
absl::Status SubscribeToProfilerCalls(SharedState& shared,
                                      const Options& options) {
  CUptiResult result = shared.subscriber.Acquire(options);
  if (result != CUPTI_SUCCESS) return absl::UnavailableError(Explain(result));
  for (const CUpti_CallbackId id : {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart,
                                    CUPTI_DRIVER_TRACE_CBID_cuProfilerStop}) {
    result =
        shared.subscriber.EnableCallback(true, CUPTI_CB_DOMAIN_DRIVER_API, id);
    if (result != CUPTI_SUCCESS) {
      shared.subscriber.Release();
      return absl::UnavailableError(Explain(result));
    }
  }
  shared.watches_profiler_calls = true;
  shared.stream_names.SetSubscribed(true);
  EnableEventCallbacks(shared);
  return absl::OkStatus();
}

// Runs `task` on a new CuptiThread, and waits for at most the option
// cupti_wait.
absl::Status RunWithTimeout(const Options& options,
                            std::function<absl::Status()> task) {
  const auto status = std::make_shared<absl::Status>(
      absl::ResourceExhaustedError("out of memory"));
  const auto run = [status, task = std::move(task)] { *status = task(); };
  return CuptiThread().RunFromAppThread(run, options.cupti_wait.count())
             ? *status
             : absl::DeadlineExceededError(CuptiTimeoutMessage());
}

}  // namespace

absl::StatusOr<std::unique_ptr<recorder::Source>> Attach(
    const Options& options, recorder::SourceOutput& out) {
  const absl::StatusOr<SharedState*> shared = GetUsableState(options);
  if (!shared.ok()) return shared.status();
  auto source = std::make_unique<ActivitySource>(**shared, options, out);
  absl::Status status = source->Begin(options);
  if (!status.ok()) return status;
  return source;
}

absl::Status WatchProfilerCalls(const Options& options,
                                void (*on_call)(bool start)) {
  const absl::StatusOr<SharedState*> state = GetUsableState(options);
  if (!state.ok()) return state.status();
  SharedState& shared = **state;
  shared.on_profiler_call = on_call;
  if (shared.watches_profiler_calls) return absl::OkStatus();
  return RunWithTimeout(options, [&shared, options] {
    return SubscribeToProfilerCalls(shared, options);
  });
}

// The buffer pool is closed during a warm-up, so CUPTI traces but its records
// are dropped.
void WarmUp(const Options& options) {
  const absl::StatusOr<SharedState*> state = GetUsableState(options);
  if (!state.ok() || (*state)->warm_up_subscription != nullptr) return;
  SharedState& shared = **state;
  shared.cupti_timeout_ns = options.cupti_wait.count();
  shared.warm_up_subscription = std::make_shared<Subscription>(shared);
  // Errors are ignored because the next window will hit and report the same
  // one.
  RunWithTimeout(options, [warm_up = shared.warm_up_subscription, options] {
    if (!warm_up->Begin(options).ok()) warm_up->End();
    return absl::OkStatus();
  }).IgnoreError();
}

void EndWarmUp() {
  SharedState* shared = SharedState::GetIfCreated();
  if (shared == nullptr || shared->InForkedChild() ||
      shared->warm_up_subscription == nullptr || CuptiThread::AnyIsBusy()) {
    return;
  }
  CuptiThread().RunFromAppThread(
      [subscription = std::exchange(shared->warm_up_subscription, nullptr)] {
        subscription->End();
      },
      shared->cupti_timeout_ns);
}

}  // namespace gpuprof::cupti
