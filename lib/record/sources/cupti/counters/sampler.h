// A collector that runs by itself in each context, once that has launched.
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
  // These three run on one thread at a time. The first may come again for a
  // context that has begun.
  virtual void Begin(CUcontext context, Attempt& attempt) = 0;
  virtual void Poll(Attempt& attempt) = 0;
  // Hands over the rest of one context, or with null of all, and lets go of it.
  virtual void Release(CUcontext context) = 0;

  // Returns false if another thread took too long. Whichever thread has the
  // turn also makes the releases that are due.
  bool TakeTurn(absl::FunctionRef<void(Attempt&)> work);
  void ReleaseSoon(CUcontext context);

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  // Guarded by mutex_.
  bool in_turn_ = false;
  std::set<CUcontext> seen_;
  std::vector<CUcontext> to_release_;
  int64_t poll_at_ns_ = 0;  // The CuptiThread's.
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_SAMPLER_H_
