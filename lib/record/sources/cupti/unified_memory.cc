#include "record/sources/cupti/unified_memory.h"

#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "record/sources/cupti/results.h"

namespace gpuprof::cupti {
namespace {

// The first two are those that every GPU with unified memory reports.
constexpr CUpti_ActivityUnifiedMemoryCounterKind kCounters[] = {
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THROTTLING,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_REMOTE_MAP,
};

CUptiResult Enable(const Api& api, const Subscriber& subscriber,
                   uint32_t count) {
  std::array<CUpti_ActivityUnifiedMemoryCounterConfig, std::size(kCounters)>
      configs = {};
  for (uint32_t i = 0; i < count; ++i) {
    configs[i] = {
        .scope =
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
        .kind = kCounters[i],
        .deviceId = 0,
        .enable = 1};
  }
  const CUptiResult result =
      api.configure_unified_memory(configs.data(), count);
  return result != CUPTI_SUCCESS
             ? result
             : subscriber.Enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

// Finds managed memory that was allocated while gpuprof was not looking. It is
// a mapping of the driver's device, of which each context has a small one
// anyway.
bool HasLargeManagedMapping() {
  constexpr uint64_t kMoreThanAContextsBytes = uint64_t{4} << 20;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (!absl::StrContains(line, "nvidia-uvm")) continue;
    char* dash = nullptr;
    const uint64_t begin = std::strtoull(line.c_str(), &dash, 16);
    const uint64_t end = std::strtoull(dash + 1, nullptr, 16);
    if (end - begin > kMoreThanAContextsBytes) return true;
  }
  return false;
}

}  // namespace

void UnifiedMemory::Want(bool only_with_managed_memory) {
  State expected = State::kOff;
  state_.compare_exchange_strong(
      expected, only_with_managed_memory ? State::kWaiting : State::kWanted);
  if (state_ == State::kWaiting &&
      (has_managed_memory_ || HasLargeManagedMapping())) {
    NoteManagedMemory();
  }
}

void UnifiedMemory::NoteManagedMemory() {
  has_managed_memory_ = true;
  State expected = State::kWaiting;
  state_.compare_exchange_strong(expected, State::kWanted);
}

void UnifiedMemory::EnableIfWanted(const Api& api,
                                   const Subscriber& subscriber) {
  State expected = State::kWanted;
  if (!state_.compare_exchange_strong(expected, State::kEnabling)) return;
  if (Enable(api, subscriber, std::size(kCounters)) == CUPTI_SUCCESS) {
    state_ = State::kAll;
    return;
  }
  refusal_ = Enable(api, subscriber, 2);
  state_ = refusal_ == CUPTI_SUCCESS ? State::kMigrations : State::kRefused;
}

bool UnifiedMemory::Withdraw() {
  State state = state_;
  while (state == State::kEnabling ||
         !state_.compare_exchange_strong(state, State::kOff)) {
    std::this_thread::yield();
    state = state_;
  }
  return state == State::kAll || state == State::kMigrations;
}

format::SourceStatus UnifiedMemory::status() const {
  using format::kUnifiedMemorySource;
  using format::SourceState;
  switch (state_.load()) {
    case State::kOff:
      return {kUnifiedMemorySource, SourceState::kOff,
              "the option unified_memory is off"};
    case State::kWaiting:
      return {kUnifiedMemorySource, SourceState::kOff, ""};
    case State::kMigrations:
      return {kUnifiedMemorySource, SourceState::kRecording,
              "only migrations to and from the host"};
    case State::kRefused:
      return {kUnifiedMemorySource, SourceState::kUnavailable,
              Explain(refusal_)};
    default:
      return {kUnifiedMemorySource, SourceState::kRecording, ""};
  }
}

}  // namespace gpuprof::cupti
