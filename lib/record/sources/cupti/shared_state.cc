// The process-wide state that CUPTI's callbacks share with the code that
// records GPU activity. This file creates the one instance, and reacts to
// CUDA's initialization and to new contexts.
#include "record/sources/cupti/shared_state.h"

#include <pthread.h>

#include "record/recorder/doorbell.h"
#include "record/recorder/exit_order.h"
#include "record/sources/cupti/cupti_clock.h"
#include "record/sources/cupti/record_layout.h"

namespace gpuprof::cupti {
namespace {

constinit std::atomic<SharedState*> instance = nullptr;

// CUDA tears itself down in exit handlers that it registers at these stages.
// Recording must stop before any of them runs. Exit handlers run in reverse
// order, so gpuprof registers its own again after each stage.
enum CudaStage { kLoaded, kInitialised, kFirstContext, kStageCount };
void RegisterExitHandlerOnce(CudaStage stage) {
  static constinit std::array<std::atomic<bool>, kStageCount> done = {};
  if (!done[stage].exchange(true)) {
    recorder::StopBeforeEarlierExitHandlers();
  }
}

}  // namespace

SharedState& SharedState::Get(const Api& api) {
  if (instance == nullptr) {
    instance = new SharedState{api};
    pthread_atfork(nullptr, nullptr,
                   [] { instance.load()->is_forked_child = true; });
  }
  RegisterExitHandlerOnce(kLoaded);
  return *instance;
}

SharedState* SharedState::GetIfCreated() { return instance; }

void SharedState::OnCudaReady() {
  RegisterExitHandlerOnce(kInitialised);
  if (!cuda_is_ready.exchange(true)) {
    if (const auto sample = CuptiClock::Read(*this)) {
      initial_clock = *sample;
      has_initial_clock = true;
    }
  }
  unified_memory.EnableIfRequested(api, subscriber);
}

void SharedState::OnContextCreated() {
  OnCudaReady();
  RegisterExitHandlerOnce(kFirstContext);
  flush_requested = true;
  recorder::drain_doorbell.Ring();
}

std::shared_ptr<Counters> SharedState::CurrentCounters() {
  if (!has_counters) return nullptr;
  const std::scoped_lock lock(counters_mutex);
  return counters;
}

void SharedState::SetCounters(std::shared_ptr<Counters> new_counters) {
  const std::scoped_lock lock(counters_mutex);
  counters.swap(new_counters);
  has_counters = counters != nullptr;
}

void SharedState::CountAndDiscard(const Buffer& buffer) {
  CUpti_Activity* record = nullptr;
  while (!is_shut_down && subscriber.NextRecord(buffer.data, buffer.filled,
                                                &record) == CUPTI_SUCCESS) {
    FreeOwnedParts(api, *record);
    ++discarded_records;
  }
  buffer.Unmap();
}

}  // namespace gpuprof::cupti
