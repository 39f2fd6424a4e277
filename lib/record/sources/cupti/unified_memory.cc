// Enables CUPTI's unified-memory records (migrations, page faults, thrashing
// and so on). They slow the program down, so by default an atomic state machine
// puts that off until the program first uses managed memory.
#include "record/sources/cupti/unified_memory.h"

#include <array>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "common/os/proc_file.h"
#include "record/sources/cupti/error_messages.h"

namespace gpuprof::cupti {
namespace {

// The unified-memory events to record, which CUPTI calls counters. Every GPU
// with unified memory supports the first two, so those are the fallback if
// CUPTI refuses the whole list.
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

// Enables the first `count` entries of kCounters.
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

// Detects managed memory that was allocated before gpuprof subscribed. Such
// memory is a mapping of /dev/nvidia-uvm. Every context has a small mapping of
// that device anyway, so only large ones count.
bool HasLargeManagedMapping() {
  constexpr uint64_t kMaxContextMappingBytes = uint64_t{4} << 20;
  std::istringstream maps(common::ReadProcFile("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    if (!absl::StrContains(line, "nvidia-uvm")) continue;
    char* dash = nullptr;
    const uint64_t begin = std::strtoull(line.c_str(), &dash, 16);
    const uint64_t end = std::strtoull(dash + 1, nullptr, 16);
    if (end - begin > kMaxContextMappingBytes) return true;
  }
  return false;
}

}  // namespace

void UnifiedMemory::Request(bool only_with_managed_memory) {
  State expected = State::kOff;
  state_.compare_exchange_strong(
      expected, only_with_managed_memory ? State::kWaiting : State::kRequested);
  if (state_ == State::kWaiting &&
      (has_managed_memory_ || HasLargeManagedMapping())) {
    OnManagedMemoryUsed();
  }
}

void UnifiedMemory::OnManagedMemoryUsed() {
  has_managed_memory_ = true;
  State expected = State::kWaiting;
  state_.compare_exchange_strong(expected, State::kRequested);
}

void UnifiedMemory::EnableIfRequested(const Api& api,
                                      const Subscriber& subscriber) {
  State expected = State::kRequested;
  if (!state_.compare_exchange_strong(expected, State::kEnabling)) return;
  if (Enable(api, subscriber, std::size(kCounters)) == CUPTI_SUCCESS) {
    state_ = State::kAll;
    return;
  }
  error_ = Enable(api, subscriber, 2);
  state_ = error_ == CUPTI_SUCCESS ? State::kMigrations : State::kRefused;
}

bool UnifiedMemory::CancelRequest() {
  // Wait for a thread that is inside EnableIfRequested, so that the kind is not
  // enabled after the request has ended.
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
  using enum format::SourceState;
  switch (state_.load()) {
    case State::kOff:
      return {kUnifiedMemorySource, kOff, "the option unified_memory is off"};
    case State::kWaiting:
      return {kUnifiedMemorySource, kOff, ""};
    case State::kMigrations:
      return {kUnifiedMemorySource, kRecording,
              "only migrations to and from the host"};
    case State::kRefused:
      return {kUnifiedMemorySource, kUnavailable, Explain(error_)};
    default:
      return {kUnifiedMemorySource, kRecording, ""};
  }
}

}  // namespace gpuprof::cupti
