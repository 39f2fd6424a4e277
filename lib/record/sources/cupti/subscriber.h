// gpuprof's subscription to CUPTI, through whichever of CUPTI's two sets of
// functions suits the process. V2 lets several tools record at once, but a
// process that has used one set can never use the other.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIBER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIBER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gpuprof/options.hpp"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

// Acquire, Release and ConnectBuffers take one caller at a time.
class Subscriber {
 public:
  explicit Subscriber(const Api& api) : api_(api) {}

  // Subscribes, unless an earlier Acquire has not been released.
  CUptiResult Acquire(const Options& options);
  void Release();
  [[nodiscard]] bool is_last_holder() const { return holders_ == 1; }
  // How often the process has subscribed.
  [[nodiscard]] int sessions() const { return sessions_; }
  [[nodiscard]] bool uses_v2() const { return uses_v2_; }

  // Sets the attributes that must come first, and registers the callbacks for
  // buffers. Another tool may have replaced those since the last window.
  CUptiResult ConnectBuffers();

  // Spares CUPTI from zeroing each buffer on the program's threads. Take the
  // promise back at the end, since a later tool may not keep it.
  void PromiseZeroedBuffers(bool zeroed) const;

  // NOLINTBEGIN(modernize-use-nodiscard): nothing can be done about most
  // failures.
  CUptiResult EnableCallback(bool enable, CUpti_CallbackDomain domain,
                             CUpti_CallbackId id) const;
  CUptiResult Enable(CUpti_ActivityKind kind) const;
  // Also makes records of the devices, contexts or streams that exist by now.
  CUptiResult EnableAndDump(CUpti_ActivityKind kind) const;
  CUptiResult Disable(CUpti_ActivityKind kind) const;
  // NOLINTEND(modernize-use-nodiscard)
  // From CUDA 12.5 on, each API call's records can be switched on and off.
  [[nodiscard]] bool can_choose_calls() const;
  void ChooseCall(bool wanted, CUpti_CallbackDomain domain,
                  CUpti_CallbackId id) const;
  // No synchronization record for a query that finds its stream or event busy.
  void LeaveOutFailedQueries() const;

  CUptiResult NextRecord(uint8_t* data, size_t size,
                         CUpti_Activity** record) const;
  // Reading the count resets it.
  [[nodiscard]] size_t TakeDroppedRecords() const;
  CUptiResult Timestamp(uint64_t* time) const;

 private:
  CUptiResult Subscribe(bool v2);
  [[nodiscard]] CUptiResult ConfigureAndRegister() const;
  template <typename Value>
  CUptiResult SetAttribute(uint32_t attribute, Value value) const;

  const Api& api_;
  // CUPTI's threads read these two.
  std::atomic<CUpti_SubscriberHandle> handle_ = nullptr;
  std::atomic<bool> uses_v2_ = false;
  bool has_connected_ = false;  // From then on the set of functions is fixed.
  int holders_ = 0;
  int sessions_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIBER_H_
