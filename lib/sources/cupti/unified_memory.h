// Switches unified-memory records on, which CUPTI allows only after cuInit.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_UNIFIED_MEMORY_H_
#define GPUPROF_LIB_SOURCES_CUPTI_UNIFIED_MEMORY_H_

#include <atomic>

#include "format/records.h"
#include "sources/cupti/api.h"

namespace gpuprof::cupti {

// It takes no lock, because CUPTI's callbacks use it.
class UnifiedMemory {
 public:
  void Want() { state_ = State::kWanted; }
  // Any thread may call it, once CUDA is initialised.
  void EnableIfWanted(const Api& api);
  // Returns whether the kind is enabled, and so has to be disabled.
  bool Withdraw();

  [[nodiscard]] format::SourceStatus status() const;

 private:
  enum class State { kOff, kWanted, kEnabling, kAll, kMigrations, kRefused };

  std::atomic<State> state_ = State::kOff;
  std::atomic<CUptiResult> refusal_ = CUPTI_SUCCESS;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_SOURCES_CUPTI_UNIFIED_MEMORY_H_
