// Completes each chunk (a self-contained block of the trace) and passes it to a
// file or a ring buffer. It adds the process metadata, a clock reading, the
// counts of lost events and a sequence number, and compresses the result. A
// "window" is one period of recording, from start() to stop().
#include "record/recorder/trace_writer.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "common/clock/clock_pair.h"
#include "common/clock/ticks.h"
#include "common/identity/cpu_binding.h"
#include "common/identity/ending.h"
#include "common/identity/process_info.h"
#include "record/journal/journal.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

// Larger chunks compress no better, and fall out of the cache.
constexpr size_t kChunkBytes = size_t{256} << 10;

// A new recent file repeats this much of the previous one, so that `gpuprof
// monitor` misses no chunk when the file is replaced.
constexpr int64_t kRepeatedNs = 5'000'000'000;
constexpr size_t kMaxRepeatedChunks = 32;

size_t ChunkBytes(const Options& options) {
  // A ring buffer evicts whole chunks, and a rotated file takes whole chunks,
  // so each should have room for at least eight.
  const uint64_t capacity = std::max(options.ring, options.rotate);
  return capacity == 0 ? kChunkBytes : std::min(kChunkBytes, capacity / 8);
}

}  // namespace

TraceWriter::TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
                         const Options& options, Checkpoint recovery)
    : sink_(std::move(sink)),
      trace_id_(absl::HashOf(process.host, process.pid,
                             common::NowNs(CLOCK_REALTIME))),
      chunk_bytes_(ChunkBytes(options)),
      recovery_(std::move(recovery)) {
  context_.process = std::move(process);
  context_.process.ring = options.ring != 0;
  context_.process.rotated = options.rotate != 0;
}

bool TraceWriter::Resume(const Options& options) {
  // A ring buffer stays where its first window put it.
  if (!is_ring() || context_.process.start_ns == 0) {
    Journal* journal = options.journal ? Journal::Current() : nullptr;
    journal_ =
        journal == nullptr
            ? nullptr
            : &journal->header().traces[is_ring() ? kRingTrace : kFileTrace];
  }
  if (!sink_->Resume(options,
                     journal_ == nullptr ? nullptr : &journal_->chunks)) {
    return false;
  }
  if (journal_ != nullptr && !checkpoints_) {
    journal_->next_sequence = 0;
    checkpoints_.emplace(&journal_->checkpoints, /*for_checkpoints=*/true);
  }
  context_.sources.clear();
  // Frequent heartbeats would evict the events before a hang from a ring buffer
  // or from small files. A ring buffer does not need them, because each
  // snapshot ends with a chunk of its own.
  context_.process.heartbeat_ns = options.flush_interval.count();
  if (is_ring() || chunk_bytes_ < kChunkBytes) {
    context_.process.heartbeat_ns =
        std::max(context_.process.heartbeat_ns, kMaxHeartbeatNs);
  }
  return true;
}

void TraceWriter::BeginWindow() {
  format::Window& window = context_.window;
  // If this is not the first window, add the length of the previous one, which
  // ended when its last chunk read the clock.
  if (context_.process.start_ns != 0) {
    ++window.index;
    window.earlier_ns +=
        std::max<int64_t>(context_.clock.trace_ns - window.start_ns, 0);
  }
  window.start_ns = common::NowNs();
  window.closed = false;
  context_.call_tree.clear();
  if (context_.process.start_ns == 0) {
    context_.process.start_ns = window.start_ns;
    common::RestartCpuWait();
  }
}

void TraceWriter::Suspend() {
  // The window is already closed unless the recording failed.
  CloseWindow();
  // A ring buffer can still be saved, and so also recovered.
  if (!is_ring()) checkpoints_.reset();
  sink_->Suspend();
  latest_recent_.clear();
  // Move the buffers out, because assigning an empty string keeps its capacity.
  std::exchange(packer_, {});
  std::exchange(encoded_, {});
}

absl::string_view TraceWriter::Pack(const format::ChunkBody& body,
                                    const format::Losses& counts,
                                    bool is_recent) {
  sink_->TakeLosses(context_.losses);
  if (const absl::Status failure = sink_->failure(); !failure.ok()) {
    SetSourceStatus({format::kDiskSource, format::SourceState::kFailed,
                     std::string(failure.message())});
  }
  // format::Losses serves for any counts of events, so `counts` is all zero for
  // a chunk without events. A SourceStatus with a non-empty `detail` is a
  // warning from a source of records, such as CUPTI.
  is_empty_ &= counts == format::Losses() &&
               context_.losses == format::Losses() &&
               std::ranges::all_of(context_.sources, &std::string::empty,
                                   &format::SourceStatus::detail);
  context_.clock = common::ReadClockPair();
  common::UpdateProcessInfo(context_.process);
  // Only the analysis of a job of several ranks needs the CPU binding.
  if (context_.process.rank) {
    context_.process.cpu_binding = common::ReadCpuBinding();
  }
  // Once it is known how the process is ending, every chunk records that, not
  // only the window's last chunk. A launcher may kill a rank in MPI_Abort
  // before the last chunk is written.
  context_.window.ending = common::CurrentEnding();
  context_.window.cut_short = context_.window.ending.has_value();
  const format::Window& window = context_.window;
  context_.metadata =
      (is_recent ? recent_metadata_ : metadata_)
          .ForNextChunk(
              window.earlier_ns + context_.clock.trace_ns - window.start_ns,
              window.closed || window.cut_short, packed_bytes_, chunk_bytes_);
  format::EncodeChunk(context_, body, encoded_);
  const format::Bounds bounds =
      format::BoundsOf(context_, body, sources_changed_);
  context_.metadata.clear();
  const absl::StatusOr<absl::string_view> frames = packer_.Pack(
      {.content = body.content,
       .trace_id = is_recent ? format::RecentTraceId(trace_id_) : trace_id_,
       .sequence = is_recent ? recent_sequence_++ : sequence_++,
       .bounds = bounds,
       .run = context_.process.run},
      encoded_);
  written_losses_ = context_.losses;
  sources_changed_ = false;
  if (frames.ok() && !is_recent) packed_bytes_ += frames->size();
  if (frames.ok()) return *frames;
  if (!is_recent) context_.losses += counts;
  NoticeOnce(frames.status().message());
  return {};
}

void TraceWriter::WriteChunk(const format::ChunkBody& body,
                             const format::Losses& counts,
                             absl::FunctionRef<void()> in_journal) {
  const absl::string_view frames = Pack(body, counts, has_recent_file());
  if (frames.empty()) return in_journal();
  if (!has_recent_file()) {
    return sink_->Append(frames, counts, Sink::Target::kTrace, in_journal);
  }
  // The events of a recent chunk are not lost with it, because the interval's
  // chunk has them too.
  sink_->Append(frames, {}, Sink::Target::kRecent, in_journal);
  const int64_t now_ns = context_.clock.trace_ns;
  latest_recent_.emplace_back(now_ns, frames);
  while (latest_recent_.front().first < now_ns - kRepeatedNs ||
         latest_recent_.size() > kMaxRepeatedChunks) {
    latest_recent_.pop_front();
  }
}

void TraceWriter::Write(const format::ChunkBody& body,
                        const format::Losses& counts) {
  WriteChunk(body, counts, [this] {
    if (checkpoints_) Publish(journal_->next_sequence, next_logged());
  });
}

void TraceWriter::Write(const format::ChunkBody& body,
                        const format::Losses& counts, DescribeQueues describe) {
  WriteChunk(body, counts, [&] { SaveCheckpoint(describe); });
}

void TraceWriter::SaveCheckpoint(DescribeQueues describe) {
  if (!checkpoints_) return;
  Checkpoint checkpoint = recovery_;
  checkpoint.trace_id = trace_id_;
  checkpoint.run = context_.process.run;
  checkpoint.next_sequence = next_logged();
  if (context_.clock.trace_ns < context_.window.start_ns) {
    context_.clock = common::ReadClockPair();
  }
  format::EncodeChunk(context_, {}, checkpoint.context);
  describe(checkpoint);
  std::string bytes;
  ByteArchive::Saving(bytes)(checkpoint);
  // Dropping the previous checkpoint is the one store that makes this one
  // valid.
  checkpoints_->PushBack(bytes);
  if (checkpoints_->count() > 1) checkpoints_->PopFront();
}

void TraceWriter::WriteInterval(const format::ChunkBody& body,
                                const format::Losses& counts) {
  const absl::string_view frames = Pack(body, counts, /*is_recent=*/false);
  if (!frames.empty()) sink_->AppendCopy(frames, counts, Sink::Target::kTrace);
}

void TraceWriter::RestartRecentFile() {
  std::string repeated;
  if (!is_closed()) {
    for (const auto& [time_ns, frames] : latest_recent_) repeated += frames;
  }
  sink_->AppendCopy(repeated, {}, Sink::Target::kNewRecent);
}

Sink::CapturedChunks TraceWriter::Capture(const std::string& reason) {
  const format::Header end = {.content = format::Content::kSnapshotEnd,
                              .trace_id = trace_id_,
                              .sequence = sequence_,
                              .bounds = {},
                              .run = context_.process.run};
  return [chunks = sink_->Capture(), end, reason](common::OutputFile& out) {
    absl::Status status = chunks(out);
    if (!status.ok()) return status;
    format::FramePacker packer;
    const absl::StatusOr<absl::string_view> frames =
        packer.Pack(end, format::EncodeSnapshotEnd(reason));
    return frames.ok() ? out.Append(*frames) : frames.status();
  };
}

void TraceWriter::Describe(format::LiveStatus& status) {
  sink_->TakeLosses(context_.losses);
  const format::Window& window = context_.window;
  const int64_t end_ns =
      window.closed ? context_.clock.trace_ns : common::NowNs();
  status.process = context_.process;
  status.bytes = sink_->bytes();
  status.recorded_ns = window.earlier_ns + end_ns - window.start_ns;
  status.losses = context_.losses;
  status.sources = context_.sources;
}

void TraceWriter::SetSourceStatus(format::SourceStatus status) {
  std::erase_if(context_.sources, [&](const format::SourceStatus& known) {
    return known.name == status.name;
  });
  context_.sources.push_back(std::move(status));
  sources_changed_ = true;
}

bool TraceWriter::HasMetadataChanges() {
  sink_->TakeLosses(context_.losses);
  return sources_changed_ || context_.losses != written_losses_ ||
         (has_recent_file() ? recent_metadata_ : metadata_).has_changes();
}

}  // namespace gpuprof::recorder
