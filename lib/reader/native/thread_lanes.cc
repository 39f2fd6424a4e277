#include "reader/native/thread_lanes.h"

#include <algorithm>

namespace gpuprof::reader::native {

void ThreadLanes::Lane::Push(PackedEvents events, size_t from) {
  if (from == events.size) return;
  latest_ns = std::max(latest_ns, events.times[events.size - 1]);
  waiting.push_back({std::move(events), from});
}

void ThreadLanes::Lane::Unwind(size_t keep, ThreadEvent::Kind how) {
  ThreadEvent ending;
  ending.time_ns = latest_ns;
  ending.kind = how;
  if (open.size() == keep) return;
  Push(PackedEvents::Of(std::vector(open.size() - keep, ending)));
  open.resize(keep);
}

void ThreadLanes::Add(std::vector<ThreadPiece> pieces, std::optional<Gap> gap) {
  ++chunks_;
  for (auto& [key, lane] : lanes_) {
    if (gap) lane.latest_ns = std::max(lane.latest_ns, gap->from_ns);
  }
  for (ThreadPiece& piece : pieces) {
    visitors_.Dispatch(&Visitor::OnThreadName, piece.tid, piece.name);
    Lane& lane = lanes_[{piece.tid, piece.serial}];
    lane.last_chunk = chunks_;
    const auto open_before = absl::MakeConstSpan(piece.open_before);
    // The two lists differ only where chunks are missing in between.
    const auto [ours, theirs] = std::mismatch(
        lane.open.begin(), lane.open.end(), open_before.begin(),
        open_before.end(), [](const ThreadEvent& a, const ThreadEvent& b) {
          return a.time_ns == b.time_ns && a.name == b.name;
        });
    lane.Unwind(ours - lane.open.begin(), ThreadEvent::Kind::kScopeLost);
    ThreadEvent unknown;
    unknown.kind = ThreadEvent::Kind::kGap;
    unknown.integer = lane.latest_ns;
    lane.Push(
        PackedEvents::Of(open_before.subspan(theirs - open_before.begin())));
    if (gap && !open_before.empty()) {
      unknown.time_ns = std::max(lane.latest_ns, gap->until_ns);
      lane.Push(PackedEvents::Of({unknown}));
    }
    lane.Push(std::move(piece.events), open_before.size());
    lane.open = std::move(piece.open_after);
    if (piece.exited) lane.Unwind(0, ThreadEvent::Kind::kScopeLeftOpen);
  }
  for (auto& [key, lane] : lanes_) {
    if (lane.last_chunk != chunks_) {
      lane.Unwind(0, ThreadEvent::Kind::kScopeLost);
    }
  }
}

void ThreadLanes::LeaveAllOpen(int64_t time_ns) {
  for (auto& [key, lane] : lanes_) {
    lane.latest_ns = std::max(lane.latest_ns, time_ns);
    lane.Unwind(0, ThreadEvent::Kind::kScopeLeftOpen);
  }
}

void ThreadLanes::Deliver(uint32_t tid, Lane& lane, int64_t time_ns) {
  while (!lane.waiting.empty()) {
    Batch& batch = lane.waiting.front();
    const int64_t* const next = batch.events.times.get() + batch.delivered;
    if (*next >= time_ns) return;
    const size_t most =
        std::min(batch.events.size - batch.delivered, unpacked_.size());
    const auto due = absl::MakeSpan(unpacked_).first(
        next[most - 1] < time_ns
            ? most
            : std::lower_bound(next, next + most, time_ns) - next);
    batch.events.Unpack(batch.delivered, due);
    if (batch.events.scopes_only) {
      visitors_.Dispatch(&Visitor::OnThreadEvents, tid,
                         absl::MakeConstSpan(due));
    } else {
      visitors_.TellEvents(tid, due);
    }
    batch.delivered += due.size();
    if (batch.delivered == batch.events.size) lane.waiting.pop_front();
  }
}

void ThreadLanes::DeliverThread(uint32_t tid, int64_t time_ns) {
  for (auto lane = lanes_.lower_bound({tid, 0});
       lane != lanes_.end() && lane->first.first == tid; ++lane) {
    Deliver(tid, lane->second, time_ns);
  }
}

void ThreadLanes::DeliverAll(int64_t time_ns) {
  for (auto& [key, lane] : lanes_) Deliver(key.first, lane, time_ns);
  std::erase_if(lanes_, [](const auto& entry) {
    return entry.second.waiting.empty() && entry.second.open.empty();
  });
}

}  // namespace gpuprof::reader::native
