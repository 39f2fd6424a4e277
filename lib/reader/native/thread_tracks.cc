// Queues each thread's events from consecutive host chunks (blocks of a
// .gpuprof file), and dispatches them up to a given time. Where chunks are
// missing or recording stops, it synthesizes events, so that every scope (a
// named interval on a thread) has one begin and one end.
#include "reader/native/thread_tracks.h"

#include <algorithm>

namespace gpuprof::reader::native {

void ThreadTracks::Track::Push(PackedEvents events, size_t from) {
  if (from == events.size) return;
  latest_ns = std::max(latest_ns, events.times[events.size - 1]);
  pending.push_back({std::move(events), from});
}

void ThreadTracks::Track::CloseScopes(size_t keep, ThreadEvent::Kind end_kind) {
  ThreadEvent end;
  end.time_ns = latest_ns;
  end.kind = end_kind;
  if (open.size() == keep) return;
  Push(PackedEvents::Pack(std::vector(open.size() - keep, end)));
  open.resize(keep);
}

void ThreadTracks::Add(std::vector<ThreadSegment> segments,
                       std::optional<Gap> gap) {
  ++num_chunks_;
  for (auto& [key, track] : tracks_) {
    if (gap) track.latest_ns = std::max(track.latest_ns, gap->from_ns);
  }
  for (ThreadSegment& segment : segments) {
    visitors_.Dispatch(&Visitor::OnThreadName, segment.tid, segment.name);
    Track& track = tracks_[{segment.tid, segment.serial}];
    track.last_chunk = num_chunks_;
    const auto open_before = absl::MakeConstSpan(segment.open_before);
    // The scopes open at the end of the previous chunk differ from those open
    // at the start of this chunk only if chunks are missing in between. Then
    // end the scopes that disappeared, and begin those that are new.
    const auto [ended, begun] = std::mismatch(
        track.open.begin(), track.open.end(), open_before.begin(),
        open_before.end(), [](const ThreadEvent& a, const ThreadEvent& b) {
          return a.time_ns == b.time_ns && a.name == b.name;
        });
    track.CloseScopes(ended - track.open.begin(),
                      ThreadEvent::Kind::kScopeLost);
    // If the thread has open scopes after missing chunks, a kGap event tells
    // the visitors that those scopes lack the events from `integer` to
    // `time_ns`.
    ThreadEvent gap_event;
    gap_event.kind = ThreadEvent::Kind::kGap;
    gap_event.integer = track.latest_ns;
    track.Push(
        PackedEvents::Pack(open_before.subspan(begun - open_before.begin()),
                           segment.events.arguments));
    if (gap && !open_before.empty()) {
      gap_event.time_ns = std::max(track.latest_ns, gap->until_ns);
      track.Push(PackedEvents::Pack({gap_event}));
    }
    // Skip the segment's leading copy of `open_before`, which is handled above.
    const size_t batches = track.pending.size();
    track.Push(std::move(segment.events), open_before.size());
    if (track.pending.size() > batches && !skipped_steps_.empty()) {
      if (const auto skipped = skipped_steps_.extract(segment.tid)) {
        track.pending.back().skipped_steps = skipped.mapped();
      }
    }
    track.open = std::move(segment.open_after);
    if (segment.last_step_end_ns != 0) {
      track.step_ends.push_back(segment.last_step_end_ns);
    }
    if (segment.exited) track.CloseScopes(0, ThreadEvent::Kind::kScopeLeftOpen);
  }
  // A chunk lists every thread that has open scopes. The scopes of an unlisted
  // thread therefore ended in a missing chunk.
  for (auto& [key, track] : tracks_) {
    if (track.last_chunk != num_chunks_) {
      track.CloseScopes(0, ThreadEvent::Kind::kScopeLost);
    }
  }
}

bool ThreadTracks::HasOpenScope(int64_t from_ns, int64_t to_ns) const {
  return absl::c_any_of(tracks_, [&](const auto& entry) {
    return absl::c_any_of(entry.second.open, [&](const ThreadEvent& begin) {
      return begin.time_ns >= from_ns && begin.time_ns < to_ns;
    });
  });
}

void ThreadTracks::LeaveAllOpen(int64_t time_ns) {
  for (auto& [key, track] : tracks_) {
    track.latest_ns = std::max(track.latest_ns, time_ns);
    track.CloseScopes(0, ThreadEvent::Kind::kScopeLeftOpen);
  }
}

void ThreadTracks::Deliver(uint32_t tid, Track& track, int64_t time_ns) {
  while (!track.step_ends.empty() && track.step_ends.front() < time_ns) {
    ThreadEvent end;
    end.kind = ThreadEvent::Kind::kStepEnd;
    end.time_ns = track.step_ends.front();
    track.step_ends.erase(track.step_ends.begin());
    DeliverPending(tid, track, end.time_ns + 1);
    visitors_.DispatchEvents(tid, {end});
  }
  DeliverPending(tid, track, time_ns);
}

void ThreadTracks::DeliverPending(uint32_t tid, Track& track, int64_t time_ns) {
  while (!track.pending.empty()) {
    Batch& batch = track.pending.front();
    const int64_t* const next = batch.events.times.get() + batch.delivered;
    if (*next >= time_ns) return;
    if (const uint64_t skipped = std::exchange(batch.skipped_steps, 0)) {
      visitors_.Dispatch(&Visitor::OnSkippedSteps, tid, skipped);
    }
    const size_t count =
        std::min(batch.events.size - batch.delivered, unpacked_.size());
    const auto due = absl::MakeSpan(unpacked_).first(
        next[count - 1] < time_ns
            ? count
            : std::lower_bound(next, next + count, time_ns) - next);
    batch.events.Unpack(batch.delivered, due);
    if (batch.events.scopes_only) {
      visitors_.DispatchScopes(tid, absl::MakeConstSpan(due));
    } else {
      visitors_.DispatchEvents(tid, due);
    }
    batch.delivered += due.size();
    if (batch.delivered == batch.events.size) track.pending.pop_front();
  }
}

void ThreadTracks::DeliverThread(uint32_t tid, int64_t time_ns) {
  for (auto track = tracks_.lower_bound({tid, 0});
       track != tracks_.end() && track->first.first == tid; ++track) {
    Deliver(tid, track->second, time_ns);
  }
}

void ThreadTracks::DeliverAll(int64_t time_ns) {
  for (auto& [key, track] : tracks_) Deliver(key.first, track, time_ns);
  std::erase_if(tracks_, [](const auto& entry) {
    return entry.second.pending.empty() && entry.second.open.empty() &&
           entry.second.step_ends.empty();
  });
}

}  // namespace gpuprof::reader::native
