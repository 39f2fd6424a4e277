#include "record/recorder/thread_totals.h"

#include <functional>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::recorder {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using format::Total;

uint32_t ThreadTotals::RowOf(Open open, HostChunkBuilder& draft) {
  if (open.empty()) return kNoId;
  uint32_t& row = frames_[open.size() - 1].row;
  if (row == kNoId) {
    const uint32_t parent = RowOf(open.first(open.size() - 1), draft);
    row = draft.totals.RowOf(Total::Kind::kScope, NameOf(open.back().tag),
                             parent);
  }
  return row;
}

void ThreadTotals::End(Open open, int64_t time_ns, bool counts,
                       HostChunkBuilder& draft) {
  const int64_t begin_ns = open.back().time_ns;
  const int64_t ns = time_ns - begin_ns;
  const uint32_t row = RowOf(open, draft);
  if (counts) {
    draft.totals[row].Add(ns);
    draft.totals[row].self_ns +=
        std::max<int64_t>(ns - frames_.back().children_ns, 0);
  }
  SumExchanges(row, begin_ns, time_ns, draft);
  frames_.pop_back();
  if (!frames_.empty()) frames_.back().children_ns += ns;
}

void ThreadTotals::SumExchanges(uint32_t row, int64_t begin_ns, int64_t end_ns,
                                HostChunkBuilder& draft) {
  const size_t first = frames_.back().first_exchange;
  const auto own = absl::MakeConstSpan(exchanges_).subspan(first);
  const bool alone =
      absl::c_count_if(own, std::mem_fn(&CommEvent::is_transfer)) == 1;
  for (const CommEvent& exchange : own) {
    if (exchange.is_transfer() || exchange.kind == CommEvent::Kind::kShare) {
      const bool timed = alone && !exchange.is_late();
      draft.totals[draft.totals.RowOf(exchange, row, timed)].Add(
          timed ? end_ns - begin_ns : 0, exchange.bytes);
    }
    if (exchange.kind != CommEvent::Kind::kCollective) continue;
    const bool init = exchange.collective == Collective::kInit;
    Kept& kept = init ? kept_.emplace_back() : reached_[exchange.communicator];
    kept = {{TagOf(kCommEvent, 0), init ? end_ns : begin_ns}, exchange};
    kept.exchange.kind = CommEvent::Kind::kReached;
  }
  exchanges_.resize(first);
}

void ThreadTotals::Add(const CommEvent& exchange, Open open, int64_t time_ns,
                       HostChunkBuilder& draft) {
  if (exchange.kind != CommEvent::Kind::kPolls) {
    if (!open.empty()) exchanges_.push_back(exchange);
    return;
  }
  last_polls_ = {{TagOf(kCommEvent, 0), time_ns},
                 {.kind = exchange.kind, .name = exchange.name}};
  const auto ns = static_cast<int64_t>(exchange.bytes);
  Total& total = draft.totals[draft.totals.RowOf(
      {.kind = exchange.kind, .name = exchange.name}, RowOf(open, draft),
      /*timed=*/true)];
  total.count += exchange.sequence;
  total.total_ns += ns;
  if (!frames_.empty()) frames_.back().children_ns += ns;
}

std::vector<ThreadTotals::Kept> ThreadTotals::TakeEvents(Open open) {
  std::vector<Kept> events = std::exchange(kept_, {});
  for (const auto& [id, kept] : std::exchange(reached_, {})) {
    events.push_back(kept);
  }
  if (const std::optional<Kept> polls =
          std::exchange(last_polls_, std::nullopt)) {
    events.push_back(*polls);
  }
  for (const TrackedEvent& begin : open) events.push_back({begin});
  if (!open.empty()) {
    for (const CommEvent& exchange :
         absl::MakeConstSpan(exchanges_)
             .subspan(frames_.back().first_exchange)) {
      events.push_back({{TagOf(kCommEvent, 0), open.back().time_ns}, exchange});
    }
  }
  absl::c_stable_sort(events, [](const Kept& a, const Kept& b) {
    return a.event.time_ns < b.event.time_ns;
  });
  for (Frame& frame : frames_) frame.row = kNoId;
  return events;
}

}  // namespace gpuprof::recorder
