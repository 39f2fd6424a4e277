// The state that CUPTI's callbacks share with the source.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_SHARED_STATE_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_SHARED_STATE_H_

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "record/sources/cupti/api.h"
#include "record/sources/cupti/buffer_pool.h"
#include "record/sources/cupti/call_stacks.h"
#include "record/sources/cupti/correlation.h"
#include "record/sources/cupti/counters.h"
#include "record/sources/cupti/launch_counts.h"
#include "record/sources/cupti/stream_names.h"
#include "record/sources/cupti/subscriber.h"
#include "record/sources/cupti/unified_memory.h"

namespace gpuprof::cupti {

class Subscription;

// One a process, and never destroyed: CUPTI may call at any time until exit.
struct SharedState {
  static SharedState& Get(const Api& api);
  // Null before the first Get.
  static SharedState* IfMade();

  // A forked child's locks may be held for good, and its records have no trace.
  [[nodiscard]] bool InForkedChild() const { return forked; }
  // Unmaps it too.
  void CountAndDiscard(const Buffer& buffer);
  // Call once CUDA is initialised.
  void OnCudaReady();
  void OnContextCreated();
  // Null while there are none.
  std::shared_ptr<Counters> CurrentCounters();
  void SetCounters(std::shared_ptr<Counters> made);

  const Api& api;
  Subscriber subscriber = Subscriber(api);
  std::atomic<bool> forked = false;
  std::atomic<bool> cuda_is_ready = false;
  // CUPTI's clock as CUDA became ready. It is written before its flag.
  ClockMap::Sample clock_when_ready = {};
  std::atomic<bool> has_clock_when_ready = false;
  BufferPool buffers = {};
  std::atomic<int64_t> buffer_fill_ns = 0;  // What BufferSizer aims at.
  std::atomic<int64_t> cupti_wait_ns = 0;
  // Set when telemetry should hear of a new context without delay.
  std::atomic<bool> flush_is_wanted = false;
  LaunchCounts launches = {};
  // The CallRoles that this window has asked callbacks for, by callback id.
  using Roles = std::array<std::atomic<uint8_t>, 2048>;
  Roles runtime_roles = {};
  Roles driver_roles = {};
  UnifiedMemory unified_memory = {};
  CorrelationIds correlation_ids = {};
  std::atomic<uint64_t> discarded_records = 0;
  StreamNames stream_names = {};
  CallStacks call_stacks = {};
  std::atomic<bool> has_counters = false;
  std::mutex counters_mutex = {};
  std::shared_ptr<Counters> counters = nullptr;

  // These two hold for the rest of the process. Subscription says why.
  bool traces_whole_graphs = false;
  bool keeps_subscription_for_graphs = false;
  // From WarmUp until the next window takes it over.
  std::shared_ptr<Subscription> warm_subscription = nullptr;

  // Set for good by WatchProfilerCalls, which never releases the subscriber.
  std::atomic<bool> watches_profiler_calls = false;
  std::atomic<void (*)(bool start)> on_profiler_call = nullptr;

  // After a fatal error CUPTI shuts itself down and frees the names that
  // records point to, and any call would attach it again.
  std::atomic<bool> dead = false;
  std::array<char, 256> cause_of_death = {};  // Written before `dead`.
  std::atomic<bool> decoding = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SHARED_STATE_H_
