// A collector that runs by itself in each context, once that has launched.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_SAMPLER_H_
#define GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_SAMPLER_H_

#include <mutex>
#include <set>

#include "sources/cupti/counters/collector.h"

namespace gpuprof::cupti {

class ContextSampler : public Collector {
 public:
  using Collector::Collector;

  void OnDriverCall(const CUpti_CallbackData& call) final {
    if (call.callbackSite != CUPTI_API_ENTER || Nested() || ended()) return;
    std::unique_lock lock(seen_mutex_);
    if (!seen_.insert(call.context).second) return;
    lock.unlock();
    Try([&](Attempt& attempt) { Begin(call.context, attempt); });
  }

  void OnResource(CUpti_CallbackId id,
                  const CUpti_ResourceData& resource) override {
    Collector::OnResource(id, resource);
    if (id != CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return;
    // Another context on its GPU may now take over.
    const std::scoped_lock lock(seen_mutex_);
    seen_.clear();
  }

 protected:
  // It may come again for a context that has begun.
  virtual void Begin(CUcontext context, Attempt& attempt) = 0;

 private:
  std::mutex seen_mutex_;
  std::set<CUcontext> seen_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_SAMPLER_H_
