// Continues the work of a dead process's drain thread. It loads the encoder's
// state from the latest checkpoint, and encodes each thread's queue from where
// that checkpoint left it.
#include "tools/recover/last_chunks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/format/chunk.h"
#include "reader/native/chunk_loader.h"
#include "record/encoder/host_encoder.h"

namespace gpuprof::recover {
namespace {

using common::TickPair;
using recorder::Checkpoint;
using recorder::HostEncoder;
using recorder::Slot;

constexpr size_t kChunkBytes = size_t{256} << 10;

// Returns the complete chunks in the pieces of a log.
std::vector<PackedChunk> SplitChunks(const std::vector<std::string>& pieces) {
  std::vector<PackedChunk> chunks;
  for (const std::string& piece : pieces) {
    format::ForEachChunkIn(
        piece, [&](const format::Header& header, absl::string_view frames) {
          chunks.push_back({header, std::string(frames)});
        });
  }
  return chunks;
}

// Returns the length of the part of `slots` that consists of valid events. Only
// a program that overwrote its queue has any other.
size_t ValidLength(absl::Span<const Slot> slots) {
  size_t length = 0;
  while (length < slots.size()) {
    const size_t size = recorder::LengthOf(slots[length]);
    if (length + size > slots.size()) break;
    length += size;
  }
  return length;
}

// Returns the map from the cycle counter to nanoseconds. The process measured
// its last pair of both up to 0.1 s before it died, so the rate until then is
// extended.
common::TickMap MakeTickMap(const Checkpoint& checkpoint, TickPair alive) {
  const auto [first, previous] = checkpoint.ticks;
  common::TickMap ticks(first);
  ticks.Add(previous);
  ticks.Add(alive);
  if (alive.ticks > first.ticks && alive.ns > first.ns) {
    constexpr int64_t kExtensionNs = int64_t{1} << 45;  // About ten hours.
    const auto more_ticks =
        static_cast<uint64_t>(__uint128_t{alive.ticks - first.ticks} *
                              kExtensionNs / (alive.ns - first.ns));
    ticks.Add({alive.ticks + more_ticks, alive.ns + kExtensionNs});
  }
  return ticks;
}

// Encodes the queues as chunks.
class QueueEncoder {
 public:
  QueueEncoder(const DeadJournal& journal, const Checkpoint& checkpoint,
               format::ChunkContext context, uint64_t sequence)
      : journal_(journal),
        checkpoint_(checkpoint),
        names_(journal.ReadNames()),
        context_(std::move(context)),
        encoder_(names_, context_.process.totals_only
                             ? HostEncoder::Mode::kSummary
                             : HostEncoder::Mode::kEvents),
        alive_(journal.header().alive[journal.header().alive_index % 2]),
        ticks_(MakeTickMap(checkpoint, alive_)),
        sequence_(sequence) {}

  // Appends the chunks to `out`.
  absl::Status Run(std::vector<PackedChunk>& out) {
    recorder::ByteArchive archive =
        recorder::ByteArchive::Loading(checkpoint_.encoder);
    if (!encoder_.Serialize(archive)) {
      return absl::DataLossError("it is damaged");
    }
    context_.window.recovered = true;
    for (const format::LossCounter& counter : format::kLossCounters) {
      const uint64_t dropped = journal_.header().drops.*counter.count;
      context_.losses.*counter.count +=
          dropped - std::min(dropped, checkpoint_.drops_taken.*counter.count);
    }
    std::vector<Thread> threads = FindThreads();
    // Always continue the thread that is furthest behind, so that the chunks
    // are roughly in time order.
    while (!threads.empty()) {
      const auto next = std::ranges::min_element(
          threads, {},
          [](const Thread& thread) { return thread.encoder->latest_ns(); });
      if (!EncodeNextBlock(*next)) threads.erase(next);
      if (encoder_.chunk_bytes() >= kChunkBytes) {
        status_.Update(WriteChunk(/*is_last=*/false, out));
      }
    }
    context_.losses.scopes += encoder_.FinishPass();
    status_.Update(WriteChunk(/*is_last=*/true, out));
    return status_;
  }

 private:
  // A queue, and the next events to encode.
  struct Thread {
    DeadJournal::Queue blocks;
    Checkpoint::Position position;
    recorder::ThreadEncoder* encoder;
  };

  std::vector<Thread> FindThreads() {
    std::map<uint64_t, DeadJournal::Queue> queues =
        journal_.QueuesOf(checkpoint_.window);
    std::map<uint64_t, Checkpoint::Position> positions;
    for (const Checkpoint::Position& position : checkpoint_.positions) {
      positions[position.serial] = position;
    }
    // Any other queue either began after the checkpoint, or had been read
    // whole.
    for (const auto& [serial, blocks] : queues) {
      const uint64_t read_as = blocks.rbegin()->second.header.read_as;
      if (read_as == 0 || read_as > checkpoint_.blocks_read) {
        positions.try_emplace(serial, Checkpoint::Position{serial, 0, 0});
      }
    }
    std::vector<Thread> threads;
    for (const auto& [serial, position] : positions) {
      DeadJournal::Queue& blocks = queues[serial];
      const uint32_t tid =
          blocks.empty() ? 0 : blocks.begin()->second.header.tid;
      threads.push_back(
          {std::move(blocks), position, &encoder_.Thread(serial, tid)});
    }
    if (journal_.header().private_queue_blocks != 0) NoteMissingEvents();
    return threads;
  }

  // Returns false if the thread has no further block.
  bool EncodeNextBlock(Thread& thread) {
    recorder::ThreadInfo& info = thread.encoder->info;
    const auto block = thread.blocks.find(thread.position.block++);
    if (block == thread.blocks.end()) {
      // The thread's open scopes may have ended in the missing block.
      NoteMissingEvents();
      incomplete_threads_.insert(info.serial);
      return false;
    }
    const recorder::BlockHeader& header = block->second.header;
    if (header.thread_name != 0) {
      info.name = std::string(names_.Text(header.thread_name));
    } else if (info.name.empty()) {
      const auto& name = header.system_name;
      info.name.assign(name.begin(), std::ranges::find(name, '\0'));
    }
    const std::vector<Slot> all = journal_.ReadSlots(block->second);
    absl::Span<const Slot> slots = absl::MakeConstSpan(all).subspan(
        std::min<size_t>(std::exchange(thread.position.slot, 0), all.size()));
    encoder_.Encode(*thread.encoder, slots.first(ValidLength(slots)), ticks_);
    last_event_ns_ = std::max(last_event_ns_, thread.encoder->latest_ns());
    if (header.next != nullptr) return true;
    if (header.exited != 0) {
      info.exited = true;
      encoder_.RemoveThread(info.serial);
    }
    return false;
  }

  void NoteMissingEvents() {
    const format::SourceStatus missing = {
        format::kJournalSource, format::SourceState::kFailed,
        "/dev/shm had no room for the last events of some threads"};
    if (std::ranges::count(context_.sources, missing) == 0) {
      context_.sources.push_back(missing);
    }
  }

  absl::Status WriteChunk(bool is_last, std::vector<PackedChunk>& out) {
    if (is_last && !incomplete_threads_.empty()) {
      // Write what is known of those threads, and then a chunk without them.
      // The reader treats their open scopes as lost, and not as open until the
      // end.
      status_.Update(WriteChunk(/*is_last=*/false, out));
      for (const uint32_t serial : incomplete_threads_) {
        encoder_.DropThread(serial);
      }
    }
    const HostEncoder::Chunk chunk = encoder_.FinishChunk(
        std::max({alive_.ns, last_event_ns_, context_.clock.trace_ns}),
        is_last);
    const int64_t later_ns =
        chunk.body.bounds.last_ns - context_.clock.trace_ns;
    context_.clock = {context_.clock.trace_ns + later_ns,
                      context_.clock.unix_ns + later_ns};
    // The checkpoint may be from before the process's first call of MPI or
    // NCCL.
    context_.process.communicates |= chunk.counts.exchanges != 0;
    std::string encoded;
    format::EncodeChunk(context_, chunk.body, encoded);
    const format::Header header = {
        .trace_id = checkpoint_.has_recent_file != 0
                        ? format::RecentTraceId(checkpoint_.trace_id)
                        : checkpoint_.trace_id,
        .sequence = sequence_++,
        .bounds =
            format::BoundsOf(context_, chunk.body, /*sources_changed=*/true),
        .run = checkpoint_.run};
    const absl::StatusOr<absl::string_view> frames =
        packer_.Pack(header, encoded);
    if (frames.ok()) out.push_back({header, std::string(*frames)});
    return frames.status();
  }

  const DeadJournal& journal_;
  const Checkpoint& checkpoint_;
  DeadJournal::Names names_;
  format::ChunkContext context_;
  HostEncoder encoder_;
  TickPair alive_;
  common::TickMap ticks_;
  uint64_t sequence_;
  int64_t last_event_ns_ = 0;
  std::set<uint32_t> incomplete_threads_;  // By serial number.
  format::FramePacker packer_;
  absl::Status status_;
};

std::optional<format::ChunkContext> DecodeContext(const std::string& bytes) {
  using reader::native::DecodeMessage;
  proto::Trace trace;
  if (!trace.ParseFromString(bytes) || trace.chunks_size() != 1) {
    return std::nullopt;
  }
  const proto::Chunk& chunk = trace.chunks(0);
  format::ChunkContext context = {
      reader::native::DecodeProcess(chunk),
      DecodeMessage<format::Window>(chunk.window()),
      DecodeMessage<format::ClockPair>(chunk.clock()),
      DecodeMessage<format::Losses>(chunk.losses())};
  for (const proto::Source& source : chunk.sources()) {
    context.sources.push_back(DecodeMessage<format::SourceStatus>(source));
  }
  return context;
}

}  // namespace

absl::StatusOr<LastChunks> ReadLastChunks(const DeadJournal& journal,
                                          recorder::TraceSlot slot,
                                          const Checkpoint& checkpoint) {
  std::optional<format::ChunkContext> context =
      DecodeContext(checkpoint.context);
  if (!context) return absl::DataLossError("it is damaged");
  const recorder::TraceState& state = journal.header().traces[slot];
  LastChunks last = {context->process, context->clock,
                     SplitChunks(journal.ReadLog(state.chunks))};
  // The process may have died after it logged a host chunk, but before it saved
  // that chunk's checkpoint. The chunk's events are then encoded again.
  std::erase_if(last.chunks, [&](const PackedChunk& chunk) {
    return chunk.header.content == format::Content::kHost &&
           chunk.header.sequence >= checkpoint.next_sequence;
  });
  if (context->window.closed) return last;
  const uint64_t sequence = std::max(
      {checkpoint.next_sequence, state.next_sequence,
       last.chunks.empty() ? 0 : last.chunks.back().header.sequence + 1});
  absl::Status status =
      QueueEncoder(journal, checkpoint, *std::move(context), sequence)
          .Run(last.chunks);
  if (!status.ok()) return status;
  return last;
}

}  // namespace gpuprof::recover
