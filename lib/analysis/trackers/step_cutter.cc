#include "analysis/trackers/step_cutter.h"

#include <algorithm>
#include <cmath>

namespace gpuprof::analysis {

constexpr double kLargestNumber = 0x1p53;

StepCutter::StepCutter(const ProcessContext& context)
    : selection_(context.selection()),
      is_the_scope_([&context](format::NameId id) {
        return context.names()[id] == context.selection().filter.scope;
      }),
      numbers_steps_([&context](format::NameId id) {
        return context.names().SetsStepNumber(id);
      }) {
  if (selection_.filter.scope.empty()) {
    begun_ = static_cast<uint32_t>(context.process().first_step);
  }
}

bool StepCutter::Begin(uint32_t tid, int64_t time_ns,
                       std::optional<int64_t> number) {
  if (open_ || time_ns < last_ns_) {
    ++left_out_;
    return false;
  }
  open_ = Step{number.value_or(begun_++), tid, time_ns};
  depth_ = 1;
  range_.reset();
  if (selection_.WantsTime(time_ns)) {
    for (const OnStep& subscriber : subscribers_) subscriber(*open_);
  }
  return true;
}

void StepCutter::End(int64_t time_ns) {
  if (!open_) return;
  Step step = *open_;
  open_.reset();
  step.end_ns = last_ns_ = std::max(time_ns, step.begin_ns);
  if (!selection_.WantsTime(step.begin_ns)) return;
  for (const OnStep& subscriber : subscribers_) subscriber(step);
}

void StepCutter::OnMark(uint32_t tid, const reader::ThreadEvent& event) {
  const bool own = open_ && open_->tid == tid;
  if (event.kind == reader::ThreadEvent::Kind::kStepBegin) {
    if (!Begin(tid, event.time_ns, event.integer) && own) ++depth_;
  } else if (event.kind == reader::ThreadEvent::Kind::kStepEnd) {
    if (own && --depth_ == 0) End(event.time_ns);
  } else if (event.kind == reader::ThreadEvent::Kind::kStep) {
    if (own) End(event.time_ns);
    Begin(tid, event.time_ns, std::nullopt);
  } else if (event.kind == reader::ThreadEvent::Kind::kCounter) {
    if (numbers_steps_[event.name] && std::abs(event.real) < kLargestNumber) {
      begun_ = static_cast<int64_t>(event.real);
    }
  } else if (event.kind == reader::ThreadEvent::Kind::kGap && own) {
    open_.reset();
  }
}

void StepCutter::EndOverlapping(Step step, int64_t time_ns) {
  if (!selection_.WantsTime(step.begin_ns)) return;
  step.end_ns = std::max(time_ns, step.begin_ns);
  for (const OnStep& subscriber : overlapping_subscribers_) subscriber(step);
}

bool StepCutter::FollowOverlapping(uint32_t tid,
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

void StepCutter::OnScope(uint32_t tid, const reader::ThreadEvent& event) {
  if (FollowOverlapping(tid, event)) return;
  const bool own = open_ && open_->tid == tid && !range_;
  if (event.begins_scope()) {
    if (own) {
      ++depth_;
    } else if (is_the_scope_[event.name] &&
               !Begin(tid, event.time_ns, std::nullopt)) {
      overlapping_scopes_[tid] = {{begun_++, tid, event.time_ns}};
    }
  } else if (own && event.ends_scope() && --depth_ == 0) {
    if (event.kind == reader::ThreadEvent::Kind::kScopeEnd) End(event.time_ns);
    open_.reset();
  }
}

void StepCutter::OnThreadEvents(uint32_t tid,
                                absl::Span<const reader::ThreadEvent> events) {
  if (selection_.filter.scope.empty()) return;
  for (const reader::ThreadEvent& event : events) OnScope(tid, event);
}

void StepCutter::OnInstants(uint32_t tid,
                            absl::Span<const reader::ThreadEvent> events) {
  if (!selection_.filter.scope.empty()) return;
  for (const reader::ThreadEvent& event : events) OnMark(tid, event);
}

void StepCutter::OnRange(const format::Range& range,
                         reader::RangeChange change) {
  if (selection_.filter.scope.empty() || !is_the_scope_[range.name]) return;
  if (change == reader::RangeChange::kBegin) {
    if (Begin(range.tid, range.begin_ns, std::nullopt)) {
      range_ = range.id;
    } else {
      overlapping_ranges_[range.id] = {begun_++, range.tid, range.begin_ns};
    }
  } else if (auto other = overlapping_ranges_.extract(range.id)) {
    if (change == reader::RangeChange::kEnd) {
      EndOverlapping(other.mapped(), range.begin_ns + range.duration_ns);
    }
  } else if (range_ == range.id) {
    if (change == reader::RangeChange::kEnd) {
      End(range.begin_ns + range.duration_ns);
    }
    open_.reset();
  }
}

}  // namespace gpuprof::analysis
