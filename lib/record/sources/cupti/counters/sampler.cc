// The life cycle that PM sampling and PC sampling share: begin at a context's
// first launch, poll for samples every 200 ms, and release (stop sampling) when
// the context is destroyed or recording ends. These actions come from different
// threads, and RunExclusively runs them one at a time.
#include "record/sources/cupti/counters/sampler.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/clock/ticks.h"

namespace gpuprof::cupti {

bool ContextSampler::RunExclusively(absl::FunctionRef<void(Attempt&)> work) {
  std::unique_lock lock(mutex_);
  if (IsNested() || !became_idle_.wait_for(lock, kLockTimeout,
                                           [this] { return !is_busy_; })) {
    return false;
  }
  is_busy_ = true;
  const absl::Cleanup become_idle = [&] {
    if (!lock.owns_lock()) lock.lock();
    is_busy_ = false;
    became_idle_.notify_all();
  };
  lock.unlock();
  const bool failed = !ended() && !Run(work);
  lock.lock();
  // A failure ends all measuring, so release every context.
  if (failed) pending_releases_.push_back(nullptr);
  while (!pending_releases_.empty()) {
    const std::vector<CUcontext> pending = std::exchange(pending_releases_, {});
    lock.unlock();
    for (CUcontext context : pending) {
      Run([&](Attempt& /*attempt*/) { Release(context); });
    }
    lock.lock();
  }
  return true;
}

void ContextSampler::RequestRelease(CUcontext context) {
  std::unique_lock lock(mutex_);
  pending_releases_.push_back(context);
  // Lets another context on the same GPU start sampling at its next launch.
  started_.clear();
  lock.unlock();
  if (!RunExclusively([](Attempt& /*attempt*/) {})) {
    ReportMissingData("timed out waiting for CUPTI's last samples");
  }
}

void ContextSampler::OnDriverCall(const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_ENTER || IsNested() || ended()) return;
  std::unique_lock lock(mutex_);
  if (!started_.insert(call.context).second) return;
  lock.unlock();
  const auto begin = [&](Attempt& attempt) { Begin(call.context, attempt); };
  if (RunExclusively(begin)) return;
  // Another thread was busy for too long. Try again at the next launch.
  ReportMissingData("a GPU's sampling began after its first launch");
  lock.lock();
  started_.erase(call.context);
}

void ContextSampler::OnResource(CUpti_CallbackId id,
                                const CUpti_ResourceData& resource) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    RequestRelease(resource.context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    // Reads the samples now, because the next module may reuse this one's
    // addresses.
    RunExclusively([this](Attempt& attempt) { Poll(attempt); });
  }
}

void ContextSampler::PollIfDue() {
  constexpr int64_t kPollIntervalNs = 200'000'000;
  if (const int64_t now_ns = common::NowNs(); now_ns >= next_poll_ns_) {
    next_poll_ns_ = now_ns + kPollIntervalNs;
    RunExclusively([this](Attempt& attempt) { Poll(attempt); });
  }
}

void ContextSampler::Finish() {
  End();
  RequestRelease(nullptr);
}

}  // namespace gpuprof::cupti
