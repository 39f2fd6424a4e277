// Finds where each step (an iteration of the program's main loop) begins and
// ends: at the program's step marks or, with --scope NAME, at the instances of
// that scope or range. At most one step is open at a time. A step that would
// begin during another is counted as overlapping, and left out.
#include "analysis/trackers/step_tracker.h"

#include <algorithm>
#include <cmath>

namespace gpuprof::analysis {

// The program sets a step's number through a counter. Its value is a double,
// which holds integers exactly up to 2^53.
constexpr double kMaxStepNumber = 0x1p53;

StepTracker::StepTracker(const ProcessContext& context)
    : selection_(context.selection()),
      names_(context.names()),
      follows_scopes_(!selection_.filter.scope.empty()),
      has_comm_times_(context.process().summary_interval_ns != 0),
      is_step_scope_([&context](format::NameId id) {
        const std::string& scope = context.selection().filter.scope;
        return scope.empty() ? reader::ServingBatch::Parse(context.names()[id])
                                   .has_value()
                             : context.names()[id] == scope;
      }),
      sets_number_([&context](format::NameId id) {
        return context.names().SetsStepNumber(id);
      }),
      ends_step_([&context](format::NameId id) {
        return context.names().EndsStep(id);
      }) {
  if (selection_.filter.scope.empty()) {
    next_number_ = static_cast<uint32_t>(context.process().first_step);
  }
}

bool StepTracker::Begin(uint32_t tid, int64_t time_ns,
                        std::optional<int64_t> number,
                        std::optional<reader::ServingBatch> batch) {
  if (open_ || time_ns < last_end_ns_) {
    ++overlap_count_;
    return false;
  }
  open_ = Step{number.value_or(next_number_++), tid, time_ns};
  open_->batch = batch;
  depth_ = 1;
  range_id_.reset();
  if (selection_.WantsTime(time_ns)) {
    for (const OnStep& subscriber : subscribers_) subscriber(*open_);
  }
  return true;
}

void StepTracker::End(int64_t time_ns) {
  if (!open_) return;
  Step step = *open_;
  open_.reset();
  step.end_ns = last_end_ns_ = std::max(time_ns, step.begin_ns);
  if (!selection_.WantsTime(step.begin_ns)) return;
  for (const OnStep& subscriber : subscribers_) subscriber(step);
}

void StepTracker::OnMark(uint32_t tid, const reader::ThreadEvent& event) {
  // Only the thread that began the step in progress can end it.
  const bool owns_step = open_ && open_->tid == tid;
  if (event.kind == reader::ThreadEvent::Kind::kStepBegin) {
    // Imported traces mark both ends of a step, and such steps can nest.
    if (!Begin(tid, event.time_ns, event.integer) && owns_step) ++depth_;
  } else if (event.kind == reader::ThreadEvent::Kind::kStepEnd) {
    if (owns_step && --depth_ == 0) End(event.time_ns);
  } else if (event.kind == reader::ThreadEvent::Kind::kStep) {
    // gpuprof's own marks end one step and begin the next.
    if (owns_step && has_comm_times_) open_->comm_ns = event.integer;
    if (owns_step) End(event.time_ns);
    Begin(tid, event.time_ns, std::nullopt);
  } else if (event.kind == reader::ThreadEvent::Kind::kCounter) {
    if (sets_number_[event.name] && std::abs(event.real) < kMaxStepNumber) {
      next_number_ = static_cast<int64_t>(event.real);
    } else if (owns_step && ends_step_[event.name]) {
      EndOrDiscard(event);
    }
  } else if (event.kind == reader::ThreadEvent::Kind::kGap && owns_step) {
    // The missing events may include marks, so the step's end is unknown.
    open_.reset();
  }
}

void StepTracker::EndOrDiscard(const reader::ThreadEvent& counter) {
  if (counter.real != 0) {
    End(counter.time_ns);
  } else if (open_) {
    next_number_ = open_->number;
  }
  open_.reset();
}

void StepTracker::EndOverlapping(Step step, int64_t time_ns) {
  if (!selection_.WantsTime(step.begin_ns)) return;
  step.end_ns = std::max(time_ns, step.begin_ns);
  for (const OnStep& subscriber : overlapping_subscribers_) subscriber(step);
}

bool StepTracker::TrackOverlapping(uint32_t tid,
                                   const reader::ThreadEvent& event) {
  const auto found = overlapping_scopes_.find(tid);
  if (found == overlapping_scopes_.end()) return false;
  OpenScope& scope = found->second;
  if (event.begins_scope()) {
    ++scope.depth;
  } else if (event.ends_scope() && --scope.depth == 0) {
    if (event.kind == reader::ThreadEvent::Kind::kScopeEnd) {
      EndOverlapping(scope.step, event.time_ns);
    }
    overlapping_scopes_.erase(found);
  }
  return true;
}

void StepTracker::OnScope(uint32_t tid, const reader::ThreadEvent& event) {
  if (TrackOverlapping(tid, event)) return;
  const bool owns_step = open_ && open_->tid == tid && !range_id_;
  if (event.begins_scope()) {
    if (owns_step) {
      ++depth_;
    } else if (is_step_scope_[event.name] &&
               !Begin(tid, event.time_ns, std::nullopt,
                      reader::ServingBatch::Parse(names_[event.name]))) {
      overlapping_scopes_[tid] = {{next_number_++, tid, event.time_ns}};
    }
  } else if (owns_step && event.ends_scope() && --depth_ == 0) {
    // A scope that was left open, or whose end is lost, gives the step no end.
    if (event.kind == reader::ThreadEvent::Kind::kScopeEnd) End(event.time_ns);
    open_.reset();
  }
}

void StepTracker::OnThreadEvents(uint32_t tid,
                                 absl::Span<const reader::ThreadEvent> events) {
  if (!follows_scopes_ && !names_.has_serving_steps()) return;
  for (const reader::ThreadEvent& event : events) {
    if (!follows_scopes_ && event.begins_scope() &&
        is_step_scope_[event.name]) {
      // A ProfilerStep#N around the engine's steps is not a step as well.
      follows_scopes_ = true;
      if (open_) next_number_ = open_->number;
      open_.reset();
    }
    if (follows_scopes_) OnScope(tid, event);
  }
}

void StepTracker::OnInstants(uint32_t tid,
                             absl::Span<const reader::ThreadEvent> events) {
  if (follows_scopes_) return;
  for (const reader::ThreadEvent& event : events) OnMark(tid, event);
}

void StepTracker::OnSkippedSteps(uint32_t tid, uint64_t count) {
  if (follows_scopes_) return;
  next_number_ += static_cast<int64_t>(count);
  // The last skipped mark began a step, at a time that is not selected.
  open_ = Step{next_number_ - 1, tid, selection_.start_ns};
  if (selection_.WantsTime(open_->begin_ns)) open_.reset();
  depth_ = 1;
}

void StepTracker::OnRange(const format::Range& range,
                          reader::RangeChange change) {
  if (selection_.filter.scope.empty() || !is_step_scope_[range.name]) return;
  if (change == reader::RangeChange::kBegin) {
    if (Begin(range.tid, range.begin_ns, std::nullopt)) {
      range_id_ = range.id;
    } else {
      overlapping_ranges_[range.id] = {next_number_++, range.tid,
                                       range.begin_ns};
    }
  } else if (auto other = overlapping_ranges_.extract(range.id)) {
    if (change == reader::RangeChange::kEnd) {
      EndOverlapping(other.mapped(), range.begin_ns + range.duration_ns);
    }
  } else if (range_id_ == range.id) {
    if (change == reader::RangeChange::kEnd) {
      End(range.begin_ns + range.duration_ns);
    }
    open_.reset();
  }
}

}  // namespace gpuprof::analysis
