#include "record/sources/cupti/counters/sampler.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/clock/ticks.h"

namespace gpuprof::cupti {

bool ContextSampler::TakeTurn(absl::FunctionRef<void(Attempt&)> work) {
  std::unique_lock lock(mutex_);
  if (Nested() ||
      !turn_ended_.wait_for(lock, kPatience, [this] { return !in_turn_; })) {
    return false;
  }
  in_turn_ = true;
  const absl::Cleanup end_turn = [&] {
    if (!lock.owns_lock()) lock.lock();
    in_turn_ = false;
    turn_ended_.notify_all();
  };
  lock.unlock();
  const bool failed = !ended() && !Run(work);
  lock.lock();
  if (failed) to_release_.push_back(nullptr);
  while (!to_release_.empty()) {
    const std::vector<CUcontext> due = std::exchange(to_release_, {});
    lock.unlock();
    for (CUcontext context : due) {
      Run([&](Attempt& /*attempt*/) { Release(context); });
    }
    lock.lock();
  }
  return true;
}

void ContextSampler::ReleaseSoon(CUcontext context) {
  std::unique_lock lock(mutex_);
  to_release_.push_back(context);
  // Another context on its GPU may now take over.
  seen_.clear();
  lock.unlock();
  if (!TakeTurn([](Attempt& /*attempt*/) {})) {
    NoteGap("CUPTI was slow to hand over the last samples");
  }
}

void ContextSampler::OnDriverCall(const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_ENTER || Nested() || ended()) return;
  std::unique_lock lock(mutex_);
  if (!seen_.insert(call.context).second) return;
  lock.unlock();
  if (TakeTurn([&](Attempt& attempt) { Begin(call.context, attempt); })) return;
  NoteGap("a GPU's sampling began after its first launch");
  lock.lock();
  seen_.erase(call.context);
}

void ContextSampler::OnResource(CUpti_CallbackId id,
                                const CUpti_ResourceData& resource) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    ReleaseSoon(resource.context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    // The next module may get its addresses.
    TakeTurn([this](Attempt& attempt) { Poll(attempt); });
  }
}

void ContextSampler::PollIfDue() {
  constexpr int64_t kPollIntervalNs = 200'000'000;
  if (const int64_t now_ns = common::NowNs(); now_ns >= poll_at_ns_) {
    poll_at_ns_ = now_ns + kPollIntervalNs;
    TakeTurn([this](Attempt& attempt) { Poll(attempt); });
  }
}

void ContextSampler::Finish() {
  End();
  ReleaseSoon(nullptr);
}

}  // namespace gpuprof::cupti
