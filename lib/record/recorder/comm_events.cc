#include "record/recorder/comm_events.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_state.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {

ThreadState& ThisThread() { return thread_state; }

Poll::Poll() : window_(CurrentWindow()) {
  if (window_ != 0) began_ = ReadEventClock();
}

void Poll::FoundNothing(uint32_t name) const {
  ThreadState& state = thread_state;
  if (window_ == 0 || state.ignored) return;
  const uint64_t now = ReadEventClock().value();
  const auto has_queue = [&] {
    return state.queue != nullptr && state.queue->window() == window_;
  };
  if (!has_queue()) RecordSlowlyAt(TagOf(kStamp, 0), began_);
  if (!has_queue()) return;
  Polls& polls = state.queue->polls();
  Polls::Sum* sum = absl::c_find_if(polls.sums, [name](const Polls::Sum& one) {
    return one.name == name || one.count == 0;
  });
  if (sum == polls.sums.end()) {
    FlushPolls();
    if (!has_queue()) return;
    sum = polls.sums.begin();
  }
  if (!std::exchange(state.has_polls, true)) polls.first_ticks = began_.value();
  sum->name = name;
  ++sum->count;
  // Unserialised reads of the counter can be a few cycles out of order.
  sum->ticks += std::max(now, began_.value()) - began_.value();
  polls.last_ticks = now;
  // So the next event goes down the slow path, which records the sums first.
  state.fast = &no_queue;
  // So that a trace shows a thread that polls for good.
  if (now - polls.first_ticks > common::CyclesOfATenthOfASecond()) FlushPolls();
}

uint64_t Poll::BeginScope(uint32_t name) const {
  return window_ != 0 && window_ == CurrentWindow()
             ? RecordSlowlyAt(TagOf(kScopeBegin, name), began_)
             : recorder::BeginScope(name);
}

}  // namespace gpuprof::recorder
