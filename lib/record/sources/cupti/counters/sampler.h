// The base class of the device sampler and the PC sampler. It starts sampling
// at a context's first launch, polls periodically, stops when the context is
// destroyed, and serializes these actions across threads.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_SAMPLER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_SAMPLER_H_

#include <condition_variable>
#include <mutex>
#include <set>
#include <vector>

#include "record/sources/cupti/counters/collector.h"

namespace gpuprof::cupti {

class ContextSampler : public Collector {
 public:
  using Collector::Collector;

  void OnDriverCall(const CUpti_CallbackData& call) final;
  void OnResource(CUpti_CallbackId id,
                  const CUpti_ResourceData& resource) override;
  void PollIfDue() final;
  void Finish() final;

 private:
  // These three never run concurrently. Begin may be called again for a context
  // that is already being sampled.
  virtual void Begin(CUcontext context, Attempt& attempt) = 0;
  virtual void Poll(Attempt& attempt) = 0;
  // Reads the remaining samples of `context` and stops sampling it. Null means
  // all contexts.
  virtual void Release(CUcontext context) = 0;

  // Waits until no other thread is in this function, runs `work` unless
  // measuring has ended, and then performs the pending releases. Returns false,
  // having done nothing, on a timeout or a nested call.
  bool RunExclusively(absl::FunctionRef<void(Attempt&)> work);
  // Queues a Release. If this thread times out waiting for its turn, the thread
  // that is inside RunExclusively performs it.
  void RequestRelease(CUcontext context);

  std::mutex mutex_;
  std::condition_variable became_idle_;
  // These three are guarded by mutex_.
  bool is_busy_ = false;
  std::set<CUcontext> started_;  // Contexts for which Begin was called.
  std::vector<CUcontext> pending_releases_;
  int64_t next_poll_ns_ = 0;  // Used by the CuptiThread only.
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_SAMPLER_H_
