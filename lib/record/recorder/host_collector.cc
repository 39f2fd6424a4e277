// Drains the event queues of the program's threads, on gpuprof's background
// (drain) thread. Each pass reads all queued events, converts their timestamps
// to nanoseconds and adds them to a chunk, a self-contained block of the trace,
// which is written when full.
#include "record/recorder/host_collector.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {

HostCollector::HostCollector(uint32_t window, bool cycle_counter,
                             TraceWriter& writer, SlowScopeDetector& detector)
    : window_(window),
      cycle_counter_(cycle_counter),
      writer_(writer),
      detector_(detector),
      tick_map_(common::MeasureTickPair(cycle_counter)),
      ranges_(detector) {
  // Discard the drop counts of threads that raced with the previous stop().
  format::Losses stale;
  TakeDropCounts(stale);
  // A totals-only trace stores sums instead of individual events, so ranges are
  // summed from the start.
  if (writer.totals_only()) builder_->totals_from_ns = 0;
}

HostCollector::~HostCollector() {
  // Take and drop the queues that were never drained, which calls
  // ThreadQueue::Expire on each. Otherwise their threads would keep writing to
  // them in the next window.
  while (ThreadQueue::TakeNew() != nullptr) {
  }
}

bool HostCollector::Drain() {
  drained_ns_ = common::NowNs();
  bool new_threads = false;
  while (ThreadQueue::DrainRef queue = ThreadQueue::TakeNew()) {
    // Drop a queue that a thread created just as an earlier window closed.
    if (queue->window() != window_) continue;
    readers_.emplace_back(std::move(queue), detector_, writer_.totals_only());
    new_threads = true;
  }
  std::vector<ThreadReader*> unread;
  for (ThreadReader& reader : readers_) {
    reader.BeginPass();
    if (!reader.pass_done()) unread.push_back(&reader);
  }
  // tick_map_ converts timestamps to nanoseconds by interpolating between pairs
  // of readings of the event clock and the system clock. Measure a new pair
  // after BeginPass has fixed how far to read, so that every timestamp of this
  // pass lies between two pairs.
  tick_map_.Add(common::MeasureTickPair(cycle_counter_));

  // Reading one block from each thread in turn keeps the chunks roughly in time
  // order when much is queued.
  size_t slots = 0;
  while (!unread.empty()) {
    for (ThreadReader* reader : unread) {
      slots += reader->ReadSome(tick_map_, ranges_, *builder_);
      WriteChunkIfFull();
    }
    std::erase_if(unread,
                  [](ThreadReader* reader) { return reader->pass_done(); });
  }
  writer_.losses().scopes += ranges_.FinishPass(*builder_);
  TakeDropCounts(writer_.losses());

  for (ThreadReader& reader : readers_) {
    // The thread has released this queue, so save its events before the reader
    // is removed.
    if (reader.last_pass()) reader.FlushTo(*builder_);
  }
  std::erase_if(readers_,
                [](const ThreadReader& reader) { return reader.last_pass(); });
  WriteChunkIfFull();
  return slots >= kSlotsPerBlock / 2 || new_threads;
}

void HostCollector::WriteChunkIfFull() {
  if (builder_->size() >= writer_.chunk_bytes()) WriteChunk();
}

void HostCollector::WriteChunk() {
  for (ThreadReader& reader : readers_) reader.FlushTo(*builder_);
  ranges_.AddOpenRanges(*builder_);
  const int64_t last_ns = tick_map_.newest_ns();
  const bool keeps_history = builder_->keeps_history;
  builder_->history.last_ns = last_ns;
  history_.Add(std::exchange(builder_->history, {}));
  format::ChunkBody body = std::move(*builder_).Finish(last_ns);
  writer_.Write(body, builder_->counts);
  builder_ = std::make_unique<HostChunkBuilder>(std::move(body.events));
  builder_->keeps_history = keeps_history;
  if (writer_.totals_only()) builder_->totals_from_ns = last_ns;
}

bool HostCollector::has_open_scopes() const {
  return !ranges_.open().empty() ||
         absl::c_any_of(readers_, [](const ThreadReader& reader) {
           return !reader.open_scopes().empty();
         });
}

void HostCollector::CheckForSlowOpenScopes() {
  for (const ThreadReader& reader : readers_) {
    for (const ThreadReader::OpenScope& scope : reader.open_scopes()) {
      detector_.CheckOpen(NameOf(scope.tag), scope.time_ns, drained_ns_);
    }
  }
  for (const auto& [id, range] : ranges_.open()) {
    detector_.CheckOpen(range.name.index(), range.begin_ns, drained_ns_);
  }
}

void HostCollector::Describe(format::LiveStatus& status) const {
  const auto describe = [this](uint32_t name, int64_t begin_ns) {
    return format::LiveScope{std::string(NameText(name)),
                             std::max<int64_t>(drained_ns_ - begin_ns, 0)};
  };
  for (const ThreadReader& reader : readers_) {
    status.threads.push_back({reader.tid(), reader.name()});
    for (const ThreadReader::OpenScope& scope : reader.open_scopes()) {
      status.threads.back().scopes.push_back(
          describe(NameOf(scope.tag), scope.time_ns));
    }
  }
  for (const auto& [id, range] : ranges_.open()) {
    status.ranges.push_back(
        {range.tid, "", {describe(range.name.index(), range.begin_ns)}});
  }
}

}  // namespace gpuprof::recorder
