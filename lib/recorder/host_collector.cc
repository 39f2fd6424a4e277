#include "recorder/host_collector.h"

#include <utility>

#include "recorder/producer.h"

namespace gpuprof::recorder {

HostCollector::HostCollector(uint32_t window, bool cycle_counter,
                             TraceWriter& writer)
    : window_(window),
      cycle_counter_(cycle_counter),
      writer_(writer),
      ticks_(MeasureTickPair(cycle_counter)) {
  // Threads that raced with the last stop() may have dropped something since.
  format::Losses stale;
  TakeDrops(stale);
}

HostCollector::~HostCollector() {
  // Or their threads would go on writing to them in the next window.
  for (ThreadQueue* queue : ThreadQueue::TakeNew()) queue->ReleaseFromDrain();
}

bool HostCollector::Drain() {
  const std::vector<ThreadQueue*> new_queues = ThreadQueue::TakeNew();
  for (ThreadQueue* queue : new_queues) {
    if (queue->window() == window_) {
      tracks_.emplace_back(queue);
    } else {
      queue->ReleaseFromDrain();
    }
  }
  std::vector<ThreadTrack*> unread;
  for (ThreadTrack& track : tracks_) {
    track.BeginPass();
    if (!track.pass_done()) unread.push_back(&track);
  }
  // Measured after the marks, so that every stamp lies between two pairs.
  ticks_.Add(MeasureTickPair(cycle_counter_));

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
  return slots >= kSlotsPerBlock / 2 || !new_queues.empty();
}

void HostCollector::WriteChunkIfFull() {
  if (draft_->thread_bytes + draft_->chunk.size() >= writer_.chunk_bytes()) {
    WriteChunk();
  }
}

void HostCollector::WriteChunk() {
  const std::unique_ptr<HostDraft> full =
      std::exchange(draft_, std::make_unique<HostDraft>());
  for (ThreadTrack& track : tracks_) track.HandOver(*full);
  ranges_.ListOpen(*full);
  const int64_t last_ns = ticks_.newest_ns();
  full->NoteEventAt(last_ns);
  writer_.Write(std::move(full->chunk).Finish({full->first_ns, last_ns}),
                full->contents);
}

}  // namespace gpuprof::recorder
