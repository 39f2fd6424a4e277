// Decides when to enable CUPTI's unified-memory records. CUPTI allows them only
// after cuInit, and they slow the program down and can delay stop() by 2 s. So
// by default they are enabled only once the program uses managed memory.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_UNIFIED_MEMORY_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_UNIFIED_MEMORY_H_

#include <atomic>

#include "common/format/records.h"
#include "record/sources/cupti/subscriber.h"

namespace gpuprof::cupti {

// The only instance is SharedState::unified_memory. Subscription makes and
// cancels the request, and the callbacks do the rest. Thread-safe. It uses
// atomics instead of a mutex because CUPTI's callbacks call it.
class UnifiedMemory {
 public:
  // Requests the records for this recording window (start() to stop()): at once
  // or, with `only_with_managed_memory`, when the program first uses managed
  // memory. That flag is set unless the option gpu_detail is full.
  void Request(bool only_with_managed_memory);
  void OnManagedMemoryUsed();
  // Enables the records if a request is pending. CUDA must be initialized.
  void EnableIfRequested(const Api& api, const Subscriber& subscriber);
  // Ends the request. Returns whether the activity kind was enabled, in which
  // case the caller must disable it.
  bool CancelRequest();

  [[nodiscard]] format::SourceStatus status() const;

 private:
  enum class State {
    kOff,
    kWaiting,     // For the program to use managed memory.
    kRequested,   // The next EnableIfRequested will enable the records.
    kEnabling,    // A thread is inside EnableIfRequested.
    kAll,         // Migrations, page faults and all other events are enabled.
    kMigrations,  // Only migrations to and from the host are enabled.
    kRefused      // CUPTI returned `error_`.
  };

  std::atomic<State> state_ = State::kOff;
  std::atomic<bool> has_managed_memory_ = false;  // Kept across windows.
  std::atomic<CUptiResult> error_ = CUPTI_SUCCESS;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_UNIFIED_MEMORY_H_
