#include "reader/interval_player.h"

#include <algorithm>

namespace gpuprof::reader {

void IntervalPlayer::Begin(const Interval& interval) {
  AdvanceTo(interval.begin_ns);
  const int64_t end_ns = interval.end_ns.value_or(kNever);
  std::vector<int64_t>& stack = stacks_[interval.tid];
  const Open open = {
      .range = {.id = ++begun_,
                .begin_ns = interval.begin_ns,
                .name = interval.name,
                .tid = interval.tid,
                .end_tid = interval.end_tid,
                .gpu_recorded = gpu_recorded_},
      .is_scope = interval.nests && (stack.empty() || end_ns <= stack.back())};
  open_.emplace(std::pair(end_ns, -begun_), open);
  if (!open.is_scope) {
    audience_.Tell(&Visitor::OnRange, open.range, RangeChange::kBegin);
    return;
  }
  stack.push_back(end_ns);
  ThreadEvent begin;
  begin.time_ns = interval.begin_ns;
  begin.name = interval.name;
  begin.kind = ThreadEvent::Kind::kScopeBegin;
  begin.gpu_recorded = gpu_recorded_;
  audience_.Tell(&Visitor::OnThreadEvents, interval.tid,
                 absl::MakeConstSpan(&begin, 1));
}

void IntervalPlayer::Instant(ThreadEvent::Kind kind, NameId name, uint32_t tid,
                             int64_t time_ns) {
  AdvanceTo(time_ns);
  ThreadEvent event;
  event.time_ns = time_ns;
  event.name = name;
  event.kind = kind;
  audience_.Tell(&Visitor::OnThreadEvents, tid, absl::MakeConstSpan(&event, 1));
}

void IntervalPlayer::End(const Open& open, int64_t time_ns, bool ended) {
  format::Range range = open.range;
  if (!open.is_scope) {
    range.duration_ns = time_ns - range.begin_ns;
    audience_.Tell(&Visitor::OnRange, range,
                   ended ? RangeChange::kEnd : RangeChange::kLeftOpen);
    return;
  }
  stacks_[range.tid].pop_back();
  ThreadEvent end;
  end.time_ns = time_ns;
  end.kind =
      ended ? ThreadEvent::Kind::kScopeEnd : ThreadEvent::Kind::kScopeLeftOpen;
  audience_.Tell(&Visitor::OnThreadEvents, range.tid,
                 absl::MakeConstSpan(&end, 1));
}

void IntervalPlayer::AdvanceTo(int64_t time_ns) {
  while (!open_.empty() && open_.begin()->first.first <= time_ns) {
    const auto next = open_.extract(open_.begin());
    End(next.mapped(), next.key().first, /*ended=*/true);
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
