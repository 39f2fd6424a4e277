// Wraps gpuprof's CUPTI subscriber handle, and hides the choice between CUPTI's
// original (V1) functions and its _v2 functions. V2 lets several tools record
// at once, but a process that has used one set can never use the other.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIBER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIBER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gpuprof/options.hpp"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

// The only instance is SharedState::subscriber. Subscription and
// WatchProfilerCalls hold references to it. Acquire, Release and
// RegisterBuffers must not be called concurrently.
class Subscriber {
 public:
  explicit Subscriber(const Api& api) : api_(api) {}

  // The subscription is reference-counted: the first Acquire subscribes, and
  // the last Release unsubscribes.
  CUptiResult Acquire(const Options& options);
  void Release();
  [[nodiscard]] bool is_last_user() const { return users_ == 1; }
  // How many times the process has subscribed.
  [[nodiscard]] int subscribe_count() const { return subscribe_count_; }
  [[nodiscard]] bool uses_v2() const { return uses_v2_; }

  // Sets the attributes that must precede enabling any activity kind, and
  // registers the buffer callbacks. Call it for each recording window (start()
  // to stop()), because another tool may have replaced the callbacks.
  CUptiResult RegisterBuffers();

  // Tells CUPTI that buffers are already zeroed, so that it does not zero them
  // on the program's threads. Reset this when the window ends, because a later
  // tool may not zero its buffers.
  void SetBuffersZeroed(bool zeroed) const;

  // NOLINTBEGIN(modernize-use-nodiscard): nothing can be done about most
  // failures.
  CUptiResult EnableCallback(bool enable, CUpti_CallbackDomain domain,
                             CUpti_CallbackId id) const;
  CUptiResult Enable(CUpti_ActivityKind kind) const;
  // Also emits records for the devices, contexts or streams that already exist.
  CUptiResult EnableAndDump(CUpti_ActivityKind kind) const;
  CUptiResult Disable(CUpti_ActivityKind kind) const;
  // NOLINTEND(modernize-use-nodiscard)
  // Whether SetCallEnabled, which turns the records of one API function on or
  // off, is available. It needs CUDA 12.5.
  [[nodiscard]] bool can_filter_calls() const;
  void SetCallEnabled(bool enabled, CUpti_CallbackDomain domain,
                      CUpti_CallbackId id) const;
  // Disables synchronization records for queries that find their stream or
  // event busy.
  void SkipFailedQueries() const;

  CUptiResult NextRecord(uint8_t* data, size_t size,
                         CUpti_Activity** record) const;
  // Returns the number of records that CUPTI has dropped, and resets it.
  [[nodiscard]] size_t TakeDroppedRecords() const;
  CUptiResult Timestamp(uint64_t* time) const;

 private:
  CUptiResult Subscribe(bool v2);
  [[nodiscard]] CUptiResult ConfigureAndRegister() const;
  template <typename Value>
  CUptiResult SetAttribute(uint32_t attribute, Value value) const;

  const Api& api_;
  // These two are atomic because CUPTI's threads read them.
  std::atomic<CUpti_SubscriberHandle> handle_ = nullptr;
  std::atomic<bool> uses_v2_ = false;
  // Once buffers have been registered, the choice of V1 or V2 is fixed.
  bool has_registered_ = false;
  int users_ = 0;
  int subscribe_count_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIBER_H_
