// Records polling calls such as MPI_Test (class Poll). A successful poll
// becomes a scope. Unsuccessful polls are only counted and timed per function,
// so that a busy-wait loop does not fill the thread's event queue.
#include "record/recorder/comm_events.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {

ThreadState& ThisThread() { return thread_state; }

Poll::Poll() : window_(CurrentWindow()) {
  if (window_ != 0) began_ = ReadEventClock();
}

void Poll::RecordUnsuccessful(uint32_t name) const {
  ThreadState& state = thread_state;
  if (window_ == 0 || state.is_ignored) return;
  const uint64_t now = ReadEventClock().value();
  const auto has_queue = [&] {
    return state.queue != nullptr && state.queue->window() == window_;
  };
  // The sums live in the queue. If the thread has none for this window,
  // recording a kTimestamp event creates one.
  if (!has_queue()) RecordSlowlyAt(TagOf(kTimestamp, 0), began_);
  if (!has_queue()) return;
  PollSums& polls = state.queue->polls();
  // Find this function's sum or an unused one. If there is neither, flush.
  PollSums::Sum* sum = absl::c_find_if(polls.sums, [name](const auto& other) {
    return other.name == name || other.count == 0;
  });
  if (sum == polls.sums.end()) {
    FlushPolls();
    if (!has_queue()) return;
    sum = polls.sums.begin();
  }
  if (!std::exchange(state.has_polls, true)) polls.first_ticks = began_.value();
  sum->name = name;
  ++sum->count;
  // Cycle counter reads are not serializing, so they can be a few cycles out of
  // order.
  sum->ticks += std::max(now, began_.value()) - began_.value();
  polls.last_ticks = now;
  // Force the next event onto the slow path, which records the sums first.
  state.fast_queue = &null_queue;
  // Flush periodically, so that a thread that polls forever shows in the trace.
  if (now - polls.first_ticks > common::CyclesPer100Ms()) FlushPolls();
}

uint64_t Poll::BeginScope(uint32_t name) const {
  return window_ != 0 && window_ == CurrentWindow()
             ? RecordSlowlyAt(TagOf(kScopeBegin, name), began_)
             : recorder::BeginScope(name);
}

}  // namespace gpuprof::recorder
