// The ways in which gpuprof comes to subscribe to CUPTI.
#include "record/sources/cupti/attach.h"

#include <memory>
#include <utility>

#include "record/sources/cupti/activity_source.h"
#include "record/sources/cupti/call_ids.h"
#include "record/sources/cupti/callbacks.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/results.h"

namespace gpuprof::cupti {
namespace {

absl::StatusOr<SharedState*> UsableCupti(const Options& options) {
  if (torch_profiler_is_running) {
    return absl::UnavailableError("torch.profiler is running, and has CUPTI");
  }
  const absl::StatusOr<const Api*> api = LoadApi(options.cupti_library);
  if (!api.ok()) return api.status();
  SharedState& shared = SharedState::Get(**api);
  if (shared.dead) return absl::UnavailableError(FatalError(shared));
  if (CuptiThread::AnyIsBusy()) {
    return absl::UnavailableError(NoAnswerFromCupti());
  }
  return &shared;
}

absl::Status SubscribeToProfilerCalls(SharedState& shared, const Options& options) {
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
  shared.stream_names.SetClaimed(true);
  EnableEventCallbacks(shared);
  return absl::OkStatus();
}

absl::Status RunWithDeadline(const Options& options,
                             std::function<absl::Status()> task) {
  const auto status =
      std::make_shared<absl::Status>(absl::ResourceExhaustedError("no memory"));
  const auto run = [status, task = std::move(task)] { *status = task(); };
  return CuptiThread().RunForProgram(run, options.cupti_wait.count())
             ? *status
             : absl::DeadlineExceededError(NoAnswerFromCupti());
}

}  // namespace

absl::StatusOr<std::unique_ptr<recorder::Source>> Attach(
    const Options& options, recorder::SourceOutput& out) {
  const absl::StatusOr<SharedState*> shared = UsableCupti(options);
  if (!shared.ok()) return shared.status();
  auto source = std::make_unique<ActivitySource>(**shared, options, out);
  absl::Status status = source->Begin(options);
  if (!status.ok()) return status;
  return source;
}

absl::Status WatchProfilerCalls(const Options& options,
                                void (*on_call)(bool start)) {
  const absl::StatusOr<SharedState*> usable = UsableCupti(options);
  if (!usable.ok()) return usable.status();
  SharedState& shared = **usable;
  shared.on_profiler_call = on_call;
  if (shared.watches_profiler_calls) return absl::OkStatus();
  return RunWithDeadline(options, [&shared, options] {
    return SubscribeToProfilerCalls(shared, options);
  });
}

// The buffer pool is closed, so CUPTI does its work and drops the records.
void WarmUp(const Options& options) {
  const absl::StatusOr<SharedState*> usable = UsableCupti(options);
  if (!usable.ok() || (*usable)->warm_subscription != nullptr) return;
  SharedState& shared = **usable;
  shared.cupti_wait_ns = options.cupti_wait.count();
  shared.warm_subscription = std::make_shared<Subscription>(shared);
  // The window that follows will meet the same failure, and report it.
  RunWithDeadline(options, [subscription = shared.warm_subscription, options] {
    if (!subscription->Begin(options).ok()) subscription->End();
    return absl::OkStatus();
  }).IgnoreError();
}

void EndWarmUp() {
  SharedState* shared = SharedState::IfMade();
  if (shared == nullptr || shared->InForkedChild() ||
      shared->warm_subscription == nullptr || CuptiThread::AnyIsBusy()) {
    return;
  }
  CuptiThread().RunForProgram(
      [subscription = std::exchange(shared->warm_subscription, nullptr)] {
        subscription->End();
      },
      shared->cupti_wait_ns);
}

}  // namespace gpuprof::cupti
