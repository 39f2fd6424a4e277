// Follows each thread's scopes from chunk to chunk. From the communication
// calls and step marks among them it derives the process's pace and position.
// The self times of the scopes are kept to say which scope a slowdown is in.
#include "tools/monitor/rank_progress.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/communication/calls.h"

namespace gpuprof::monitor {
namespace {

using format::kNoId;
using format::Total;
using reader::ThreadEvent;

// A thread that polls records that at least every 0.1 s.
constexpr int64_t kMaxPollGapNs = 500'000'000;
// A round of calls that has no long gap ends after about this time.
constexpr int64_t kMaxRoundNs = 1'000'000'000;
// Enough stretches to cover the three batches of a slowdown (pace.h).
constexpr size_t kMaxStretches = 6;

}  // namespace

Names::Names()
    : is_call([this](format::NameId name) {
        return analysis::LibraryOf(table, name).has_value();
      }) {}

// A program tends to make its calls in bursts, with the computation of one
// iteration between them. A "round" runs from the end of one such long gap to
// the end of the next. Cutting anywhere else would make the rate of calls jump.
void RankProgress::EndRoundBefore(int64_t begin_ns, const ChunkInfo& chunk) {
  const int64_t gap_ns = begin_ns - last_call_end_ns_;
  if (round_begin_ns_) {
    calls_.duration_ns = begin_ns - *round_begin_ns_;
    const bool is_overdue =
        calls_.duration_ns > std::max(kMaxRoundNs, 4 * long_gap_ns_);
    if (gap_ns < long_gap_ns_ / 2 && !is_overdue) return;
    // One very long gap, such as a checkpoint, must not become the measure.
    long_gap_ns_ =
        std::clamp<int64_t>(gap_ns, 0, 2 * long_gap_ns_ + kMaxRoundNs / 4);
    calls_.end_unix_ns = begin_ns + chunk.to_unix_ns;
    call_pace_.Add(calls_);
  }
  calls_ = {};
  round_begin_ns_ = begin_ns;
}

void RankProgress::OnScopeEnd(const ThreadEvent& end, const ChunkInfo& chunk,
                              Names& names, Thread& thread) {
  const Frame frame = thread.open.back();
  thread.open.pop_back();
  const int64_t ns = end.time_ns - frame.begin_ns;
  if (!thread.open.empty()) thread.open.back().children_ns += ns;
  scope_end_ns_ = std::max(scope_end_ns_, end.time_ns);
  if (!names.is_call[frame.name]) {
    if (frame.is_whole && thread.open_calls == 0) {
      current_.scopes[frame.name] += {1, ns - frame.children_ns};
    }
  } else if (--thread.open_calls == 0) {
    EndRoundBefore(frame.begin_ns, chunk);
    last_call_end_ns_ = end.time_ns;
    ++calls_.steps;
    calls_.comm_ns += ns;
    thread.step_comm_ns += ns;
    thread.active_ns = end.time_ns;
  }
}

void RankProgress::OnStep(const ThreadEvent& step, uint32_t serial,
                          const ChunkInfo& chunk, Thread& thread) {
  thread.active_ns = step.time_ns;
  const int64_t comm_ns = std::exchange(thread.step_comm_ns, 0);
  // Only one thread's marks count, for as long as it is known.
  if (step_thread_ != serial && last_step_ns_ &&
      threads_.contains(step_thread_.value_or(0))) {
    return;
  }
  const StepEnd end = step_end_.value_or(StepEnd{step.time_ns, comm_ns});
  if (std::exchange(step_thread_, serial) == serial && last_step_ns_ &&
      !end.is_discarded) {
    const int64_t duration_ns = end.time_ns - *last_step_ns_;
    step_pace_.Add(
        {end.time_ns + chunk.to_unix_ns, 1, duration_ns,
         chunk.is_summary ? std::min(step.integer, duration_ns) : end.comm_ns});
  }
  last_step_ns_ = step.time_ns;
  step_end_ = {};
}

// A step is added at the next mark, because only that has a summary's time in
// communication calls.
void RankProgress::OnStepCompleted(const ThreadEvent& counter, uint32_t serial,
                                   const Thread& thread) {
  if (step_thread_ != serial || step_end_) return;
  step_end_ = {counter.time_ns, thread.step_comm_ns, counter.real == 0};
}

void RankProgress::OnCommEvent(const ThreadEvent& event, Thread& thread) {
  const format::CommEvent& comm = *event.comm_event;
  if (comm.kind == format::CommEvent::Kind::kReached) {
    thread.active_ns = event.time_ns;
  }
  if (comm.kind != format::CommEvent::Kind::kPolls) return;
  thread.poll_call = comm.name;
  thread.polled_ns = event.time_ns;
  thread.step_comm_ns += comm.poll_ns();
  calls_.comm_ns += comm.poll_ns();
  if (!thread.open.empty()) {
    thread.open.back().children_ns += comm.poll_ns();
  }
}

void RankProgress::Follow(const reader::native::ThreadSegment& segment,
                          const ChunkInfo& chunk, Names& names,
                          Thread& thread) {
  // A summary lists only the scopes that are open at its end. A full trace
  // repeats those that were open before, which are new here only after a gap.
  const auto reopen = [&](absl::Span<const ThreadEvent> begins) {
    thread.open.clear();
    thread.open_calls = 0;
    for (const ThreadEvent& begin : begins) {
      thread.open.push_back(
          {.name = begin.name, .begin_ns = begin.time_ns, .is_whole = false});
      if (names.is_call[begin.name]) ++thread.open_calls;
    }
  };
  if (chunk.is_summary) {
    reopen(segment.open_after);
  } else if (chunk.follows_gap ||
             thread.open.size() != segment.open_before.size()) {
    reopen(segment.open_before);
  }
  segment.events.ForEach(
      segment.open_before.size(), [&](const ThreadEvent& event) {
        if (event.kind == ThreadEvent::Kind::kStep) {
          OnStep(event, segment.serial, chunk, thread);
        } else if (event.kind == ThreadEvent::Kind::kCounter &&
                   names.table.EndsStep(event.name)) {
          OnStepCompleted(event, segment.serial, thread);
        } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
          OnCommEvent(event, thread);
        } else if (chunk.is_summary) {
          return;
        } else if (event.begins_scope()) {
          thread.open.push_back({event.name, event.time_ns});
          if (names.is_call[event.name]) ++thread.open_calls;
        } else if (event.ends_scope()) {
          OnScopeEnd(event, chunk, names, thread);
        }
      });
  progress_ns_ = std::max(progress_ns_, thread.active_ns);
}

void RankProgress::AddTotals(absl::Span<const Total> totals, int64_t last_ns,
                             Names& names) {
  std::vector<bool> in_call(totals.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    const Total& total = totals[i];
    const bool is_nested = total.parent != kNoId && in_call[total.parent];
    const bool is_scope = total.kind == Total::Kind::kScope;
    in_call[i] = is_nested || (is_scope && names.is_call[total.name]);
    if (is_nested || total.count == 0) continue;
    if (in_call[i] || total.is_polls()) calls_.comm_ns += total.total_ns;
    if (!is_scope) continue;
    scope_end_ns_ = last_ns;
    if (in_call[i]) {
      calls_.steps += total.count;
      progress_ns_ = last_ns;
    } else {
      current_.scopes[total.name] += {total.count, total.self_ns};
    }
  }
}

void RankProgress::UpdatePosition(Names& names) {
  const auto is_polling = [this](const Thread& thread) {
    return thread.poll_call != kNoId && thread.polled_ns > thread.active_ns &&
           last_ns_ - thread.polled_ns < kMaxPollGapNs;
  };
  // Prefer a thread that waits, then the one that communicated last, and then
  // the one that began to record first.
  const auto leading =
      std::ranges::max_element(threads_, {}, [&](const auto& entry) {
        const Thread& thread = entry.second;
        return std::tuple(thread.open_calls > 0 || is_polling(thread),
                          thread.active_ns, ~entry.first);
      });
  position_ = {};
  if (leading == threads_.end()) return;
  const Thread& thread = leading->second;
  if (is_polling(thread)) position_.call = thread.poll_call;
  for (const Frame& frame : thread.open) {
    if (names.is_call[frame.name]) {
      position_.call = frame.name;
      return;
    }
    position_.scope = frame.name;
  }
}

void RankProgress::EndStretch(int64_t end_unix_ns, int64_t duration_ns) {
  current_.duration_ns += duration_ns;
  const Pace::Batch* batch = host_pace().latest();
  // A stretch ends with the first chunk that ends a batch.
  if (batch == nullptr ||
      (!stretches_.empty() &&
       batch->end_unix_ns <= stretches_.back().end_unix_ns)) {
    return;
  }
  current_.end_unix_ns = end_unix_ns;
  stretches_.push_back(std::exchange(current_, {}));
  if (stretches_.size() <= kMaxStretches) return;
  // Halving the earlier sums now and then lets them follow the program's
  // phases.
  if (earlier_.duration_ns > 64 * stretches_.front().duration_ns) {
    earlier_.duration_ns /= 2;
    for (auto& [name, total] : earlier_.scopes) {
      const auto mean_ns = total.ns / static_cast<int64_t>(total.count);
      total.count -= total.count / 2;
      total.ns = mean_ns * static_cast<int64_t>(total.count);
    }
  }
  earlier_.duration_ns += stretches_.front().duration_ns;
  for (const auto& [name, total] : stretches_.front().scopes) {
    earlier_.scopes[name] += total;
  }
  stretches_.pop_front();
}

void RankProgress::Add(const reader::native::HostEvents& events,
                       const ChunkInfo& chunk, Names& names) {
  const bool is_first = last_ns_ == 0;
  const int64_t duration_ns =
      is_first || chunk.follows_gap ? 0 : chunk.last_ns - last_ns_;
  if (chunk.follows_gap) last_step_ns_ = round_begin_ns_ = std::nullopt;
  // Nothing is known about the time before, so it must not count as a stall.
  if (is_first || chunk.follows_gap) progress_ns_ = chunk.last_ns;
  last_ns_ = chunk.last_ns;
  // A chunk lists every thread that has open scopes.
  for (auto& [serial, thread] : threads_) {
    if (std::ranges::count(events.threads, serial,
                           &reader::native::ThreadSegment::serial) == 0) {
      thread.open.clear();
      thread.open_calls = 0;
    }
  }
  for (const reader::native::ThreadSegment& segment : events.threads) {
    Follow(segment, chunk, names, threads_[segment.serial]);
    if (segment.exited) threads_.erase(segment.serial);
  }
  AddTotals(events.totals, chunk.last_ns, names);
  if (chunk.is_summary) {
    calls_.end_unix_ns = chunk.last_ns + chunk.to_unix_ns;
    calls_.duration_ns = duration_ns;
    if (duration_ns > 0) call_pace_.Add(calls_);
    calls_ = {};
  }
  EndStretch(chunk.last_ns + chunk.to_unix_ns, duration_ns);
  UpdatePosition(names);
  // A summary does not say when a thread without open scopes exits.
  absl::erase_if(threads_, [this](const auto& entry) {
    const Thread& thread = entry.second;
    return thread.open.empty() && thread.active_ns == 0 &&
           thread.polled_ns == 0 && entry.first != step_thread_;
  });
}

void RankProgress::Add(const reader::native::ChunkRecords& records,
                       const ChunkInfo& chunk, Names& names) {
  Pace::Batch batch = {.end_unix_ns = chunk.last_ns + chunk.to_unix_ns};
  const auto add = [&](format::NameId kernel, uint64_t count, int64_t ns) {
    if (!names.table.IsCommunication(kernel)) return;
    batch.steps += count;
    batch.comm_ns += ns;
  };
  if (chunk.follows_gap) gpu_until_ns_.reset();
  const std::optional<int64_t> from_ns = gpu_until_ns_;
  for (const format::Kernel& kernel : records.kernels) {
    add(kernel.name, 1, kernel.span.duration_ns);
    gpu_until_ns_ = std::max(gpu_until_ns_.value_or(0), kernel.span.end_ns());
  }
  if (from_ns) batch.duration_ns = gpu_until_ns_.value_or(0) - *from_ns;
  for (const Total& total : records.totals) {
    if (total.kind == Total::Kind::kKernel) {
      add(total.name, total.count, total.total_ns);
    }
    if (total.kind == Total::Kind::kGpuTime) batch.duration_ns += total.gpu_ns;
  }
  if (batch.duration_ns > 0) gpu_pace_.Add(batch);
}

format::NameId RankProgress::SlowedScope(const Pace::Slowdown& slowdown) const {
  Stretch before = earlier_;
  Stretch during;
  for (const Stretch& stretch : stretches_) {
    // A stretch in which the slowdown began belongs to neither side, unless it
    // is the latest.
    const bool is_before = stretch.end_unix_ns <= slowdown.begin_unix_ns;
    if (!is_before &&
        stretch.end_unix_ns - stretch.duration_ns < slowdown.begin_unix_ns &&
        &stretch != &stretches_.back()) {
      continue;
    }
    Stretch& side = is_before ? before : during;
    side.duration_ns += stretch.duration_ns;
    for (const auto& [name, total] : stretch.scopes) side.scopes[name] += total;
  }
  // A scope counts when it ends, so its sum depends on where the chunks end.
  // Its mean does not. So growth per step = growth of the mean * instances per
  // step.
  const auto mean = [](const TimeTotal& total) {
    return total.count == 0 ? 0
                            : static_cast<double>(total.ns) /
                                  static_cast<double>(total.count);
  };
  std::pair<double, format::NameId> most = {slowdown.extra_work_ns() / 2,
                                            kNoId};
  for (const auto& [name, total] : during.scopes) {
    const double per_step =
        static_cast<double>(total.count) * slowdown.now.step_ns /
        static_cast<double>(std::max<int64_t>(during.duration_ns, 1));
    most = std::max(
        most, {(mean(total) - mean(before.scopes[name])) * per_step, name});
  }
  return most.second;
}

}  // namespace gpuprof::monitor
