#include "reader/native/thread_lanes.h"

#include <algorithm>

namespace gpuprof::reader::native {

using Kind = ThreadEvent::Kind;

void ThreadLanes::Lane::Push(std::vector<ThreadEvent> events) {
  if (events.empty()) return;
  latest_ns = std::max(latest_ns, events.back().time_ns);
  waiting.push_back(std::move(events));
}

void ThreadLanes::Lane::Unwind(size_t keep, Kind how) {
  ThreadEvent ending;
  ending.time_ns = latest_ns;
  ending.kind = how;
  Push(std::vector(open.size() - keep, ending));
  open.resize(keep);
}

void ThreadLanes::Add(std::vector<ThreadPiece> pieces, std::optional<Gap> gap) {
  ++chunks_;
  for (auto& [key, lane] : lanes_) {
    if (gap) lane.latest_ns = std::max(lane.latest_ns, gap->from_ns);
  }
  for (ThreadPiece& piece : pieces) {
    audience_.Tell(&Visitor::OnThreadName, piece.tid, piece.name);
    Lane& lane = lanes_[{piece.tid, piece.serial}];
    lane.last_chunk = chunks_;
    // The two lists differ only where chunks are missing in between.
    const auto [ours, theirs] =
        std::mismatch(lane.open.begin(), lane.open.end(),
                      piece.open_before.begin(), piece.open_before.end(),
                      [](const ThreadEvent& a, const ThreadEvent& b) {
                        return a.time_ns == b.time_ns && a.name == b.name;
                      });
    lane.Unwind(ours - lane.open.begin(), Kind::kScopeLost);
    ThreadEvent unknown;
    unknown.kind = Kind::kGap;
    unknown.integer = lane.latest_ns;
    lane.Push({theirs, piece.open_before.end()});
    if (gap && !piece.open_before.empty()) {
      unknown.time_ns = std::max(lane.latest_ns, gap->until_ns);
      lane.Push({unknown});
    }
    lane.Push(std::move(piece.events));
    lane.open = std::move(piece.open_after);
    if (piece.exited) lane.Unwind(0, Kind::kScopeLeftOpen);
  }
  for (auto& [key, lane] : lanes_) {
    if (lane.last_chunk != chunks_) lane.Unwind(0, Kind::kScopeLost);
  }
}

void ThreadLanes::LeaveAllOpen(int64_t time_ns) {
  for (auto& [key, lane] : lanes_) {
    lane.latest_ns = std::max(lane.latest_ns, time_ns);
    lane.Unwind(0, Kind::kScopeLeftOpen);
  }
}

void ThreadLanes::Deliver(uint32_t tid, Lane& lane, int64_t time_ns) {
  while (!lane.waiting.empty()) {
    const auto rest =
        absl::MakeConstSpan(lane.waiting.front()).subspan(lane.delivered);
    const size_t due = rest.back().time_ns < time_ns
                           ? rest.size()
                           : std::find_if(rest.begin(), rest.end(),
                                          [time_ns](const ThreadEvent& event) {
                                            return event.time_ns >= time_ns;
                                          }) -
                                 rest.begin();
    if (due > 0) audience_.Tell(&Visitor::OnThreadEvents, tid, rest.first(due));
    if (due < rest.size()) {
      lane.delivered += due;
      return;
    }
    lane.waiting.pop_front();
    lane.delivered = 0;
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
