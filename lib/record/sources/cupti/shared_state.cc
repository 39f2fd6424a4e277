#include "record/sources/cupti/shared_state.h"

#include <pthread.h>

#include "common/clock/ticks.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/exit_order.h"
#include "record/sources/cupti/cupti_clock.h"
#include "record/sources/cupti/record_layout.h"

namespace gpuprof::cupti {
namespace {

constinit std::atomic<SharedState*> instance = nullptr;

// CUDA tears itself down in exit handlers that it registers as it initialises.
// Stopping has to come before each of them.
enum Milestone { kLoaded, kInitialised, kFirstContext, kMilestones };
void StopAtExitAheadOf(Milestone milestone) {
  static constinit std::array<std::atomic<bool>, kMilestones> passed = {};
  if (!passed[milestone].exchange(true)) {
    recorder::StopBeforeEarlierExitHandlers();
  }
}

}  // namespace

SharedState& SharedState::Get(const Api& api) {
  if (instance == nullptr) {
    instance = new SharedState{api};
    pthread_atfork(nullptr, nullptr, [] { instance.load()->forked = true; });
  }
  StopAtExitAheadOf(kLoaded);
  return *instance;
}

SharedState* SharedState::IfMade() { return instance; }

void SharedState::OnCudaReady() {
  StopAtExitAheadOf(kInitialised);
  if (!cuda_is_ready.exchange(true)) {
    if (const auto sample = CuptiClock::Read(*this)) {
      clock_when_ready = *sample;
      has_clock_when_ready = true;
    }
  }
  unified_memory.EnableIfWanted(api, subscriber);
}

void SharedState::OnContextCreated() {
  OnCudaReady();
  StopAtExitAheadOf(kFirstContext);
  flush_is_wanted = true;
  recorder::drain_doorbell.Ring();
}

std::shared_ptr<Counters> SharedState::CurrentCounters() {
  if (!has_counters) return nullptr;
  const std::scoped_lock lock(counters_mutex);
  return counters;
}

void SharedState::SetCounters(std::shared_ptr<Counters> made) {
  const std::scoped_lock lock(counters_mutex);
  counters.swap(made);
  has_counters = counters != nullptr;
}

void SharedState::CountAndDiscard(const Buffer& buffer) {
  CUpti_Activity* record = nullptr;
  while (!dead && subscriber.NextRecord(buffer.data, buffer.filled, &record) ==
                      CUPTI_SUCCESS) {
    FreeOwnedParts(api, *record);
    ++discarded_records;
  }
  buffer.Unmap();
}

}  // namespace gpuprof::cupti
