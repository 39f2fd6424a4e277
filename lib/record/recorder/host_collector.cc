// Drains the event queues of the program's threads, on gpuprof's background
// (drain) thread. A queue is a list of 32 KiB blocks of 8-byte slots. Each pass
// reads all queued events and hands them to the encoder of each trace, which
// writes a chunk when it is full.
//
// A block that has been read is freed only when its events are in a chunk.
// Until then, it is the journal's only copy of them.
#include "record/recorder/host_collector.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "record/journal/journal.h"
#include "record/recorder/names.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {
namespace {

std::string ThreadName(const ThreadQueue& queue) {
  const uint32_t id = queue.name() != 0
                          ? queue.name()
                          : AliasOf({AliasKey::kThread, queue.tid(), 0});
  return id == 0 ? queue.system_name() : std::string(NameText(id));
}

ThreadEncoder& EncoderOf(const ThreadQueue& queue, WindowTrace& trace) {
  return trace.host().Thread(queue.serial(), queue.tid());
}

}  // namespace

HostCollector::HostCollector(uint32_t window, bool cycle_counter,
                             std::list<WindowTrace>& traces)
    : window_(window),
      cycle_counter_(cycle_counter),
      traces_(traces),
      first_ticks_(common::MeasureTickPair(cycle_counter)),
      tick_map_(first_ticks_) {
  // Discard the drop counts of threads that raced with the previous stop().
  format::Losses stale;
  TakeDropCounts(stale);
  if (Journal* journal = Journal::Current()) {
    for (const format::LossCounter& counter : format::kLossCounters) {
      Publish(journal->header().drops.*counter.count, 0);
    }
  }
  for (WindowTrace& trace : traces_) {
    trace.writer().SaveCheckpoint(
        [&](Checkpoint& checkpoint) { DescribeQueues(trace, checkpoint); });
  }
  // A recovery needs a second pair to tell the rate of the ticks.
  latest_ticks_ = common::MeasureTickPair(cycle_counter);
  if (Journal* journal = Journal::Current()) journal->SetAlive(latest_ticks_);
}

HostCollector::~HostCollector() {
  // Take and drop the queues that were never drained, which calls
  // ThreadQueue::Expire on each. Otherwise their threads would keep writing to
  // them in the next window.
  while (ThreadQueue::TakeNew() != nullptr) {
  }
  for (BlockHeader* block : read_blocks_) FreeBlock(block);
}

bool HostCollector::Drain() {
  drained_ns_ = common::NowNs();
  bool new_threads = false;
  while (ThreadQueue::DrainRef queue = ThreadQueue::TakeNew()) {
    // Drop a queue that a thread created just as an earlier window closed.
    if (queue->window() != window_) continue;
    for (WindowTrace& trace : traces_) EncoderOf(*queue, trace);
    queues_.push_back({std::move(queue)});
    new_threads = true;
  }
  std::vector<Queue*> unread;
  for (Queue& entry : queues_) {
    entry.is_last_pass = entry.queue->released();
    entry.pass_end = entry.queue->LoadCursor();
    if (!entry.pass_done()) unread.push_back(&entry);
  }
  // tick_map_ converts timestamps to nanoseconds by interpolating between pairs
  // of readings of the event clock and the system clock. Measure a new pair
  // after fixing how far to read, so that every timestamp of this pass lies
  // between two pairs.
  previous_ticks_ =
      std::exchange(latest_ticks_, common::MeasureTickPair(cycle_counter_));
  tick_map_.Add(latest_ticks_);
  if (Journal* journal = Journal::Current()) journal->SetAlive(latest_ticks_);

  // Reading one block of each thread's queue in turn keeps the chunks roughly
  // in time order when much is queued.
  size_t slots = 0;
  while (!unread.empty()) {
    for (Queue* entry : unread) {
      slots += ReadSome(*entry);
      WriteFullChunks();
    }
    std::erase_if(unread, [](Queue* entry) { return entry->pass_done(); });
  }
  format::Losses drops;
  TakeDropCounts(drops);
  drops_taken_ += drops;
  for (WindowTrace& trace : traces_) {
    trace.writer().losses() += drops;
    trace.writer().losses().scopes += trace.host().FinishPass();
  }

  for (Queue& entry : queues_) {
    if (entry.is_last_pass) RemoveQueue(*entry.queue);
  }
  std::erase_if(queues_, [](const Queue& entry) { return entry.is_last_pass; });
  WriteFullChunks();
  return slots >= kSlotsPerBlock / 2 || new_threads;
}

void HostCollector::NumberLastReadBlock() {
  Publish(read_blocks_.back()->read_as, ++blocks_read_);
}

size_t HostCollector::ReadSome(Queue& queue) {
  const size_t blocks_before = read_blocks_.size();
  const absl::Span<const Slot> slots =
      queue.queue->Read(queue.pass_end, read_blocks_);
  if (read_blocks_.size() != blocks_before) NumberLastReadBlock();
  for (WindowTrace& trace : traces_) {
    trace.host().Encode(EncoderOf(*queue.queue, trace), slots, tick_map_);
  }
  return slots.size();
}

void HostCollector::RemoveQueue(ThreadQueue& queue) {
  for (WindowTrace& trace : traces_) {
    ThreadInfo& info = EncoderOf(queue, trace).info;
    info.name = ThreadName(queue);
    info.exited = queue.exited();
    trace.host().RemoveThread(queue.serial());
  }
  // Remove the thread's name, because a later thread may reuse the thread id.
  const AliasKey key = {AliasKey::kThread, queue.tid(), 0};
  if (queue.exited() && AliasOf(key) != 0) SetAlias(key, 0);
  queue.TakeLastBlock(read_blocks_);
  NumberLastReadBlock();
}

void HostCollector::WriteFullChunks() {
  for (WindowTrace& trace : traces_) {
    if (trace.host().chunk_bytes() >= trace.writer().chunk_bytes() ||
        (trace.writer().is_recoverable() &&
         blocks_read_ - trace.blocks_saved() >= kMaxReadBlocks)) {
      WriteChunk(trace);
    }
  }
  FreeSavedBlocks();
}

void HostCollector::FreeSavedBlocks() {
  uint64_t saved = blocks_read_;
  for (WindowTrace& trace : traces_) {
    if (trace.writer().is_recoverable()) {
      saved = std::min(saved, trace.blocks_saved());
    }
  }
  // `read_blocks_` has the blocks with the highest numbers.
  for (; read_blocks_.size() > blocks_read_ - saved; read_blocks_.pop_front()) {
    FreeBlock(read_blocks_.front());
  }
}

void HostCollector::WriteChunk(WindowTrace& trace, bool list_all_ranges) {
  for (const Queue& entry : queues_) {
    EncoderOf(*entry.queue, trace).info.name = ThreadName(*entry.queue);
  }
  trace.WriteHostChunk(
      tick_map_.newest_ns(), blocks_read_, list_all_ranges,
      [&](Checkpoint& checkpoint) { DescribeQueues(trace, checkpoint); });
  FreeSavedBlocks();
}

void HostCollector::DescribeQueues(WindowTrace& trace,
                                   Checkpoint& checkpoint) const {
  checkpoint.window = window_;
  checkpoint.ticks = {first_ticks_, previous_ticks_};
  checkpoint.blocks_read = blocks_read_;
  checkpoint.drops_taken = drops_taken_;
  for (const Queue& entry : queues_) {
    checkpoint.positions.push_back(entry.queue->position());
  }
  ByteArchive archive = ByteArchive::Saving(checkpoint.encoder);
  trace.host().Serialize(archive);
}

bool HostCollector::has_open_scopes() const {
  return !encoder().ranges().open().empty() ||
         absl::c_any_of(encoder().threads(), [](const auto& thread) {
           return !thread.second.open_scopes().empty();
         });
}

void HostCollector::CheckOpenScopes(SlowScopeDetector& detector) const {
  for (const auto& [serial, thread] : encoder().threads()) {
    for (const ThreadEncoder::OpenScope& scope : thread.open_scopes()) {
      detector.CheckOpen(NameOf(scope.tag), scope.time_ns, drained_ns_);
    }
  }
  for (const auto& [id, range] : encoder().ranges().open()) {
    detector.CheckOpen(range.name.index(), range.begin_ns, drained_ns_);
  }
}

void HostCollector::Describe(format::LiveStatus& status) const {
  const auto describe = [this](uint32_t name, int64_t begin_ns) {
    return format::LiveScope{std::string(NameText(name)),
                             std::max<int64_t>(drained_ns_ - begin_ns, 0)};
  };
  for (const Queue& entry : queues_) {
    const ThreadQueue& queue = *entry.queue;
    status.threads.push_back({queue.tid(), ThreadName(queue)});
    for (const ThreadEncoder::OpenScope& scope :
         encoder().threads().at(queue.serial()).open_scopes()) {
      status.threads.back().scopes.push_back(
          describe(NameOf(scope.tag), scope.time_ns));
    }
  }
  for (const auto& [id, range] : encoder().ranges().open()) {
    status.ranges.push_back(
        {range.tid, "", {describe(range.name.index(), range.begin_ns)}});
  }
}

}  // namespace gpuprof::recorder
