// Sums one thread's scopes and communication events, for a rank that stores
// only totals (one outside the option `detail_ranks`). The sums are kept per
// path of nested scopes. A few individual events are stored as well, such as
// those that show where the thread is if the job hangs.
#include "record/recorder/thread_totals.h"

#include <functional>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::recorder {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using format::Total;

uint32_t ThreadTotals::RowOf(OpenScopes open, HostChunkBuilder& builder) {
  if (open.empty()) return kNoId;
  uint32_t& row = frames_[open.size() - 1].row;
  if (row == kNoId) {
    const uint32_t parent = RowOf(open.first(open.size() - 1), builder);
    row = builder.totals.RowOf(Total::Kind::kScope, NameOf(open.back().tag),
                               parent);
  }
  return row;
}

void ThreadTotals::End(OpenScopes open, int64_t time_ns, bool is_complete,
                       HostChunkBuilder& builder) {
  const int64_t begin_ns = open.back().time_ns;
  const int64_t ns = time_ns - begin_ns;
  const uint32_t row = RowOf(open, builder);
  if (is_complete) {
    builder.totals[row].Add(ns);
    builder.totals[row].self_ns +=
        std::max<int64_t>(ns - frames_.back().children_ns, 0);
  }
  SumCommEvents(row, begin_ns, time_ns, builder);
  frames_.pop_back();
  if (!frames_.empty()) frames_.back().children_ns += ns;
}

void ThreadTotals::SumCommEvents(uint32_t row, int64_t begin_ns, int64_t end_ns,
                                 HostChunkBuilder& builder) {
  const size_t first = frames_.back().first_comm_event;
  const auto scope_events = absl::MakeConstSpan(comm_events_).subspan(first);
  // The scope's duration is attributed to a transfer only if it is the scope's
  // only transfer, and is not the completion of a receive that an earlier call
  // posted. kShare is what a collective sends to one peer.
  const bool has_one_transfer =
      absl::c_count_if(scope_events, std::mem_fn(&CommEvent::is_transfer)) == 1;
  for (const CommEvent& event : scope_events) {
    if (event.is_transfer() || event.kind == CommEvent::Kind::kShare) {
      const bool timed = has_one_transfer && !event.completes_irecv();
      builder.totals[builder.totals.RowOf(event, row, timed)].Add(
          timed ? end_ns - begin_ns : 0, event.bytes);
    }
    if (event.kind != CommEvent::Kind::kCollective) continue;
    // Keep the latest collective of each communicator, to show how far this
    // rank got in case of a hang. The kept event gets the kind kReached, which
    // marks it as a record of progress, and the start time of its call.
    // MPI_Init gets the end time of its call instead, and is kept separately,
    // so that no later collective replaces it.
    const bool init = event.collective == Collective::kInit;
    KeptEvent& kept =
        init ? kept_.emplace_back() : last_collectives_[event.communicator];
    kept = {{TagOf(kCommEvent, 0), init ? end_ns : begin_ns}, event};
    kept.comm_event.kind = CommEvent::Kind::kReached;
  }
  comm_events_.resize(first);
}

void ThreadTotals::Add(const CommEvent& event, OpenScopes open, int64_t time_ns,
                       HostChunkBuilder& builder) {
  if (event.kind != CommEvent::Kind::kPolls) {
    if (!open.empty()) comm_events_.push_back(event);
    return;
  }
  // A kPolls event sums unsuccessful calls such as MPI_Test: `sequence` is
  // their number and `bytes` their time in nanoseconds.
  last_polls_ = {{TagOf(kCommEvent, 0), time_ns},
                 {.kind = event.kind, .name = event.name}};
  const auto ns = static_cast<int64_t>(event.bytes);
  Total& total = builder.totals[builder.totals.RowOf(
      {.kind = event.kind, .name = event.name}, RowOf(open, builder),
      /*timed=*/true)];
  total.count += event.sequence;
  total.total_ns += ns;
  if (!frames_.empty()) frames_.back().children_ns += ns;
}

std::vector<ThreadTotals::KeptEvent> ThreadTotals::TakeEvents(OpenScopes open) {
  std::vector<KeptEvent> events = std::exchange(kept_, {});
  for (const auto& [id, kept] : std::exchange(last_collectives_, {})) {
    events.push_back(kept);
  }
  if (const auto polls = std::exchange(last_polls_, std::nullopt)) {
    events.push_back(*polls);
  }
  for (const TrackedEvent& begin : open) events.push_back({begin});
  if (!open.empty()) {
    for (const CommEvent& event :
         absl::MakeConstSpan(comm_events_)
             .subspan(frames_.back().first_comm_event)) {
      events.push_back({{TagOf(kCommEvent, 0), open.back().time_ns}, event});
    }
  }
  absl::c_stable_sort(events, [](const KeptEvent& a, const KeptEvent& b) {
    return a.event.time_ns < b.event.time_ns;
  });
  // The next chunk has a new totals table.
  for (Frame& frame : frames_) frame.row = kNoId;
  return events;
}

}  // namespace gpuprof::recorder
