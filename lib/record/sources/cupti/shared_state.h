// The process-wide state that CUPTI's callbacks share with ActivitySource,
// which records GPU activity. It persists across recording windows, the periods
// from start() to stop(). The drain thread is gpuprof's background thread,
// which decodes the records and writes the trace.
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
#include "record/sources/cupti/graph_nodes.h"
#include "record/sources/cupti/launch_counts.h"
#include "record/sources/cupti/measured_launches.h"
#include "record/sources/cupti/stream_names.h"
#include "record/sources/cupti/subscriber.h"
#include "record/sources/cupti/unified_memory.h"

namespace gpuprof::cupti {

class Subscription;

// A singleton that is never destroyed, because CUPTI may invoke a callback at
// any time until the process exits.
struct SharedState {
  // Creates the instance on the first call. Not thread-safe.
  static SharedState& Get(const Api& api);
  // Null before the first Get.
  static SharedState* GetIfCreated();

  // Callbacks must not use this state in a forked child: its mutexes may be
  // locked forever, and there is no trace for its records.
  [[nodiscard]] bool InForkedChild() const { return is_forked_child; }
  // Adds the buffer's records to discarded_records, and unmaps the buffer.
  void CountAndDiscard(const Buffer& buffer);
  // Call this when CUDA is initialized. Samples CUPTI's clock, and enables the
  // unified-memory records if they have been requested (see unified_memory.h).
  // Repeated calls are harmless.
  void OnCudaReady();
  // OnCudaReady, and a request for a flush.
  void OnContextCreated();
  // Returns null unless hardware counters are being collected.
  std::shared_ptr<Counters> CurrentCounters();
  void SetCounters(std::shared_ptr<Counters> new_counters);

  const Api& api;
  Subscriber subscriber = Subscriber(api);
  std::atomic<bool> is_forked_child = false;
  std::atomic<bool> cuda_is_ready = false;
  // A sample of CUPTI's clock from when CUDA became ready. It is written before
  // has_initial_clock is set.
  ClockMap::Sample initial_clock = {};
  std::atomic<bool> has_initial_clock = false;
  BufferPool buffers = {};
  std::atomic<int64_t> target_fill_ns = 0;  // See BufferSizer.
  std::atomic<int64_t> cupti_timeout_ns = 0;
  // Asks the drain thread to flush, so that telemetry (the periodic samples of
  // GPU power, utilization and so on) learns without delay which GPU a new
  // context uses.
  std::atomic<bool> flush_requested = false;
  MeasuredLaunches measured_launches;
  LaunchCounts launches = {};
  // The CallRole flags of each API function in this window, by callback id.
  using Roles = std::array<std::atomic<uint8_t>, 2048>;
  Roles runtime_roles = {};
  Roles driver_roles = {};
  UnifiedMemory unified_memory = {};
  CorrelationIds correlation_ids = {};
  // Lost records that the drain thread has yet to add to the trace's loss
  // counters.
  std::atomic<uint64_t> discarded_records = 0;
  StreamNames stream_names = {};
  CallStacks call_stacks = {};
  GraphNodes graph_nodes = {};
  // Lets callbacks skip counters_mutex when `counters` is null.
  std::atomic<bool> has_counters = false;
  std::mutex counters_mutex = {};
  std::shared_ptr<Counters> counters = nullptr;

  // traces_whole_graphs is set once a window has used the option graphs=whole
  // (one record per graph launch, not per node), which CUPTI cannot undo.
  // keeps_subscription_for_graphs is set once gpuprof has taken a permanent
  // reference to the subscriber, so that captured graphs keep their node
  // records. Neither is ever cleared. See Subscription::EnableKinds and
  // Subscription::KeepCallKindsForGraphs.
  bool traces_whole_graphs = false;
  bool keeps_subscription_for_graphs = false;
  // The subscription with which WarmUp (cupti_source.h) started CUPTI ahead of
  // a window. Null again once that window has taken it over.
  std::shared_ptr<Subscription> warm_up_subscription = nullptr;

  // Set permanently by WatchProfilerCalls, which never releases the subscriber.
  std::atomic<bool> watches_profiler_calls = false;
  std::atomic<void (*)(bool start)> on_profiler_call = nullptr;

  // After a fatal error, CUPTI shuts itself down and frees the names that
  // records point to. It must not be called then, because any call would attach
  // it again.
  std::atomic<bool> is_shut_down = false;
  std::array<char, 256> fatal_error = {};  // Written before is_shut_down.
  // True while the drain thread reads records. The fatal error callback waits
  // for it to become false.
  std::atomic<bool> is_decoding = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SHARED_STATE_H_
