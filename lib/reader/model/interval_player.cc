// Turns intervals, which have both a begin and an end time, into separate begin
// and end events in time order. The begin is dispatched at once, and the end
// waits in a map that is sorted by end time.
#include "reader/model/interval_player.h"

#include <algorithm>
#include <bit>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace gpuprof::reader {

using Kind = ThreadEvent::Kind;

uint32_t ParseStepNumber(absl::string_view scope) {
  uint32_t number = 0;
  return absl::ConsumePrefix(&scope, "ProfilerStep#") &&
                 absl::SimpleAtoi(scope, &number)
             ? number
             : format::kNoId;
}

void IntervalPlayer::Dispatch(Kind kind, NameId name, uint32_t tid,
                              int64_t time_ns, int64_t integer) {
  ThreadEvent event;
  event.time_ns = time_ns;
  event.integer = integer;
  event.name = name;
  event.kind = kind;
  event.gpu_recorded = gpu_recorded_;
  visitors_.DispatchEvents(tid, absl::MakeConstSpan(&event, 1));
}

void IntervalPlayer::Begin(const Interval& interval) {
  AdvanceTo(interval.begin_ns);
  const int64_t end_ns = interval.end_ns.value_or(kNever);
  std::vector<int64_t>& stack = stacks_[interval.tid];
  const OpenInterval open = {
      .range = {.id = ++last_id_,
                .begin_ns = interval.begin_ns,
                .name = interval.name,
                .tid = interval.tid,
                .end_tid = interval.end_tid,
                .gpu_recorded = gpu_recorded_},
      .is_scope = interval.nests && (stack.empty() || end_ns <= stack.back()),
      .is_step = interval.step != format::kNoId,
      .unfinished = interval.unfinished};
  open_.emplace(std::pair(end_ns, -last_id_), open);
  if (open.is_step) {
    Dispatch(Kind::kStepBegin, 0, interval.tid, interval.begin_ns,
             interval.step);
  }
  if (!open.is_scope) {
    visitors_.Dispatch(&Visitor::OnRange, open.range, RangeChange::kBegin);
    return;
  }
  stack.push_back(end_ns);
  ThreadEvent begin;
  begin.time_ns = interval.begin_ns;
  begin.first_argument = interval.arguments.data();
  begin.name = interval.name;
  begin.kind = Kind::kScopeBegin;
  begin.gpu_recorded = gpu_recorded_;
  begin.argument_count = interval.arguments.size();
  visitors_.DispatchEvents(interval.tid, absl::MakeConstSpan(&begin, 1));
}

void IntervalPlayer::Mark(NameId name, uint32_t tid, int64_t time_ns) {
  AdvanceTo(time_ns);
  Dispatch(Kind::kMark, name, tid, time_ns);
}

void IntervalPlayer::Step(uint32_t tid, int64_t time_ns, bool is_last_end) {
  AdvanceTo(time_ns);
  Dispatch(is_last_end ? Kind::kStepEnd : Kind::kStep, 0, tid, time_ns);
}

void IntervalPlayer::Counter(NameId counter, uint32_t tid, int64_t time_ns,
                             double value) {
  AdvanceTo(time_ns);
  Dispatch(Kind::kCounter, counter, tid, time_ns,
           std::bit_cast<int64_t>(value));
}

void IntervalPlayer::AddCommEvent(const format::CommEvent& comm_event,
                                  uint32_t tid, int64_t time_ns) {
  ThreadEvent event;
  event.time_ns = time_ns;
  event.comm_event = &comm_event;
  event.kind = Kind::kCommEvent;
  visitors_.DispatchEvents(tid, absl::MakeConstSpan(&event, 1));
}

void IntervalPlayer::End(const OpenInterval& open, int64_t time_ns,
                         bool ended) {
  format::Range range = open.range;
  if (open.is_scope) {
    stacks_[range.tid].pop_back();
    Dispatch(ended ? Kind::kScopeEnd : Kind::kScopeLeftOpen, 0, range.tid,
             time_ns);
  } else {
    range.duration_ns = time_ns - range.begin_ns;
    visitors_.Dispatch(&Visitor::OnRange, range,
                       ended ? RangeChange::kEnd : RangeChange::kLeftOpen);
  }
  if (open.is_step && ended) Dispatch(Kind::kStepEnd, 0, range.tid, time_ns);
}

void IntervalPlayer::AdvanceTo(int64_t time_ns) {
  while (!open_.empty() && open_.begin()->first.first <= time_ns) {
    const auto next = open_.extract(open_.begin());
    End(next.mapped(), next.key().first, !next.mapped().unfinished);
  }
}

void IntervalPlayer::Finish(int64_t last_ns) {
  AdvanceTo(kNever - 1);
  for (const auto& [key, open] : open_) {
    End(open, std::max(last_ns, open.range.begin_ns), /*ended=*/false);
  }
  open_.clear();
}

}  // namespace gpuprof::reader
