// Switches unified-memory records on. CUPTI allows that only after cuInit, and
// it slows a program down and can delay stop() by 2 s. So by default it waits
// until the program uses managed memory.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_UNIFIED_MEMORY_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_UNIFIED_MEMORY_H_

#include <atomic>

#include "common/format/records.h"
#include "record/sources/cupti/subscriber.h"

namespace gpuprof::cupti {

// It takes no lock, because CUPTI's callbacks use it.
class UnifiedMemory {
 public:
  void Want(bool only_with_managed_memory);
  void NoteManagedMemory();
  // Any thread may call it, once CUDA is initialised.
  void EnableIfWanted(const Api& api, const Subscriber& subscriber);
  // Returns whether the kind is enabled, and so has to be disabled.
  bool Withdraw();

  [[nodiscard]] format::SourceStatus status() const;

 private:
  enum class State {
    kOff,
    kWaiting,
    kWanted,
    kEnabling,
    kAll,
    kMigrations,
    kRefused
  };

  std::atomic<State> state_ = State::kOff;
  std::atomic<bool> has_managed_memory_ = false;  // It outlasts a window.
  std::atomic<CUptiResult> refusal_ = CUPTI_SUCCESS;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_UNIFIED_MEMORY_H_
