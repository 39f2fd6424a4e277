// Sums one thread's scopes and communication events, for a summary. The sums
// are kept per path of nested scopes. A few individual events are stored as
// well, such as those that show where the thread is if the job hangs.
#include "record/encoder/thread_totals.h"

#include <functional>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::recorder {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using format::Total;

void KeptEvents::Append(const KeptEvents& later) {
  events_.insert(events_.end(), later.events_.begin(), later.events_.end());
  for (const auto& [id, event] : later.collectives_) collectives_[id] = event;
  if (later.poll_) poll_ = later.poll_;
}

std::vector<KeptEvents::Event> KeptEvents::Sorted(
    absl::Span<const Event> open) const {
  std::vector<Event> all = events_;
  for (const auto& [id, event] : collectives_) all.push_back(event);
  if (poll_) all.push_back(*poll_);
  all.insert(all.end(), open.begin(), open.end());
  absl::c_stable_sort(all, [](const Event& a, const Event& b) {
    return a.event.time_ns < b.event.time_ns;
  });
  return all;
}

void ThreadTotals::EnterPath(OpenScopes open, size_t from, int64_t time_ns) {
  uint32_t path = from == 0 ? ScopePaths::kRoot : frames_[from - 1].path;
  for (size_t i = from; i < frames_.size(); ++i) {
    frames_[i].path = path = paths_->Child(path, NameOf(open[i].tag));
  }
  paths_->Enter(tid_, time_ns, path);
}

void ThreadTotals::TrackPaths(ScopePaths& paths, uint32_t tid, OpenScopes open,
                              int64_t time_ns) {
  paths_ = &paths;
  tid_ = tid;
  if (!open.empty()) EnterPath(open, 0, time_ns);
}

uint32_t ThreadTotals::RowOf(OpenScopes open, HostChunkBuilder& builder) {
  if (open.empty()) return kNoId;
  uint32_t& row = frames_[open.size() - 1].row;
  if (row == kNoId) {
    const uint32_t parent = RowOf(open.first(open.size() - 1), builder);
    row = builder.ScopeRow(NameOf(open.back().tag), parent);
  }
  return row;
}

void ThreadTotals::End(OpenScopes open, int64_t time_ns, bool is_complete,
                       HostChunkBuilder& builder) {
  const int64_t begin_ns = open.back().time_ns;
  const int64_t ns = time_ns - begin_ns;
  const uint32_t row = RowOf(open, builder);
  if (is_complete) {
    builder.totals.Add(row, ns);
    builder.totals[row].self_ns +=
        std::max<int64_t>(ns - frames_.back().children_ns, 0);
  }
  SumCommEvents(row, begin_ns, time_ns, builder);
  // Communication calls can nest, and only the outermost counts.
  const int64_t inner_comm_ns = frames_.back().comm_ns;
  const int64_t comm_ns = builder.IsCommunication(row) ? ns : inner_comm_ns;
  step_comm_ns_ += comm_ns - inner_comm_ns;
  frames_.pop_back();
  if (!frames_.empty()) {
    frames_.back().children_ns += ns;
    frames_.back().comm_ns += comm_ns;
  }
  if (paths_ != nullptr) EnterPath(open, frames_.size(), time_ns);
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
      builder.totals.Add(builder.totals.RowOf(event, row, timed),
                         timed ? end_ns - begin_ns : 0, event.bytes);
    }
    if (event.kind != CommEvent::Kind::kCollective) continue;
    // Keep the latest collective of each communicator, to show how far this
    // rank got in case of a hang. The kept event gets the kind kReached, which
    // marks it as a record of progress, and the start time of its call.
    // MPI_Init gets the end time of its call instead, and is kept separately,
    // so that no later collective replaces it.
    const bool init = event.collective == Collective::kInit;
    KeptEvents::Event kept = {{TagOf(kCommEvent, 0), init ? end_ns : begin_ns},
                              event};
    kept.comm_event.kind = CommEvent::Kind::kReached;
    if (init) {
      kept_.Add(kept);
    } else {
      kept_.SetLatestCollective(kept);
    }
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
  kept_.SetLatestPoll({{TagOf(kCommEvent, 0), time_ns},
                       {.kind = event.kind, .name = event.name}});
  const auto ns = static_cast<int64_t>(event.bytes);
  Total& total = builder.totals[builder.totals.RowOf(
      {.kind = event.kind, .name = event.name}, RowOf(open, builder),
      /*timed=*/true)];
  total.count += event.sequence;
  total.total_ns += ns;
  step_comm_ns_ += ns;
  if (frames_.empty()) return;
  frames_.back().children_ns += ns;
  frames_.back().comm_ns += ns;
}

void ThreadTotals::Keep(TrackedEvent instant) {
  if (KindOf(instant.tag) == kStep) {
    instant.payload = std::max<int64_t>(std::exchange(step_comm_ns_, 0), 0);
  }
  kept_.Add({instant});
}

KeptEvents ThreadTotals::TakeEvents() {
  // The next chunk has a new totals table.
  for (Frame& frame : frames_) frame.row = kNoId;
  return std::exchange(kept_, {});
}

std::vector<KeptEvents::Event> ThreadTotals::OpenEvents(OpenScopes open) const {
  std::vector<KeptEvents::Event> events;
  if (open.empty()) return events;
  for (const TrackedEvent& begin : open) events.push_back({begin});
  for (const CommEvent& event : absl::MakeConstSpan(comm_events_)
                                    .subspan(frames_.back().first_comm_event)) {
    events.push_back({{TagOf(kCommEvent, 0), open.back().time_ns}, event});
  }
  return events;
}

bool ThreadTotals::Serialize(ByteArchive& archive, size_t depth) {
  archive(frames_, comm_events_, step_comm_ns_);
  size_t first_comm_event = 0;
  for (const Frame& frame : frames_) {
    if (frame.row != kNoId || frame.first_comm_event < first_comm_event) {
      return false;
    }
    first_comm_event = frame.first_comm_event;
  }
  return frames_.size() == depth && first_comm_event <= comm_events_.size();
}

}  // namespace gpuprof::recorder
