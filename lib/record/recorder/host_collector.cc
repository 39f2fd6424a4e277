#include "record/recorder/host_collector.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {

HostCollector::HostCollector(uint32_t window, bool cycle_counter,
                             TraceWriter& writer, SlowScopes& slow)
    : window_(window),
      cycle_counter_(cycle_counter),
      writer_(writer),
      slow_(slow),
      ticks_(common::MeasureTickPair(cycle_counter)),
      ranges_(slow) {
  // Threads that raced with the last stop() may have dropped something since.
  format::Losses stale;
  TakeDrops(stale);
  if (writer.totals_only()) draft_->sums_from_ns = 0;
}

HostCollector::~HostCollector() {
  // Or their threads would go on writing to them in the next window.
  while (ThreadQueue::TakeNew() != nullptr) {
  }
}

bool HostCollector::Drain() {
  drained_ns_ = common::NowNs();
  bool new_threads = false;
  while (ThreadQueue::Taken queue = ThreadQueue::TakeNew()) {
    if (queue->window() != window_) continue;
    tracks_.emplace_back(std::move(queue), slow_, writer_.totals_only());
    new_threads = true;
  }
  std::vector<ThreadTrack*> unread;
  for (ThreadTrack& track : tracks_) {
    track.BeginPass();
    if (!track.pass_done()) unread.push_back(&track);
  }
  // Measured after the marks, so that every stamp lies between two pairs.
  ticks_.Add(common::MeasureTickPair(cycle_counter_));

  // A block from each thread in turn keeps a backlog's chunks near time order.
  size_t slots = 0;
  while (!unread.empty()) {
    for (ThreadTrack* track : unread) {
      slots += track->ReadSome(ticks_, ranges_, *draft_);
      WriteChunkIfFull();
    }
    std::erase_if(unread,
                  [](ThreadTrack* track) { return track->pass_done(); });
  }
  writer_.losses().scopes += ranges_.FinishPass(*draft_);
  TakeDrops(writer_.losses());

  for (ThreadTrack& track : tracks_) {
    if (track.last_pass()) track.HandOver(*draft_);
  }
  std::erase_if(tracks_,
                [](const ThreadTrack& track) { return track.last_pass(); });
  WriteChunkIfFull();
  return slots >= kSlotsPerBlock / 2 || new_threads;
}

void HostCollector::WriteChunkIfFull() {
  if (draft_->size() >= writer_.chunk_bytes()) WriteChunk();
}

void HostCollector::WriteChunk() {
  for (ThreadTrack& track : tracks_) track.HandOver(*draft_);
  ranges_.ListOpen(*draft_);
  const int64_t last_ns = ticks_.newest_ns();
  const bool keeps_history = draft_->keeps_history;
  draft_->history.last_ns = last_ns;
  history_.Add(std::exchange(draft_->history, {}));
  format::ChunkBody body = std::move(*draft_).Finish(last_ns);
  writer_.Write(body, draft_->contents);
  draft_ = std::make_unique<HostChunkBuilder>(std::move(body.events));
  draft_->keeps_history = keeps_history;
  if (writer_.totals_only()) draft_->sums_from_ns = last_ns;
}

bool HostCollector::has_open_scopes() const {
  return !ranges_.open().empty() ||
         absl::c_any_of(tracks_, [](const ThreadTrack& track) {
           return !track.open_scopes().empty();
         });
}

void HostCollector::LookForSlowOpenScopes() {
  for (const ThreadTrack& track : tracks_) {
    for (const ThreadTrack::OpenScope& scope : track.open_scopes()) {
      slow_.NoteOpen(NameOf(scope.tag), scope.time_ns, drained_ns_);
    }
  }
  for (const auto& [id, range] : ranges_.open()) {
    slow_.NoteOpen(range.name, range.begin_ns, drained_ns_);
  }
}

void HostCollector::Describe(format::LiveStatus& status) const {
  const auto describe = [this](uint32_t name, int64_t begin_ns) {
    return format::LiveScope{std::string(NameText(name)),
                             std::max<int64_t>(drained_ns_ - begin_ns, 0)};
  };
  for (const ThreadTrack& track : tracks_) {
    status.threads.push_back({track.tid(), track.name()});
    for (const ThreadTrack::OpenScope& scope : track.open_scopes()) {
      status.threads.back().scopes.push_back(
          describe(NameOf(scope.tag), scope.time_ns));
    }
  }
  for (const auto& [id, range] : ranges_.open()) {
    status.ranges.push_back(
        {range.tid, "", {describe(range.name, range.begin_ns)}});
  }
}

}  // namespace gpuprof::recorder
