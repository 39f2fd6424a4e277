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
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

// Larger chunks compress no better, and fall out of the cache.
constexpr size_t kChunkBytes = size_t{256} << 10;

size_t ChunkBytes(const Options& options) {
  // A ring buffer evicts whole chunks, and a rotated file takes whole chunks,
  // so each should have room for at least eight.
  const uint64_t capacity = std::max(options.ring, options.rotate);
  return capacity == 0 ? kChunkBytes : std::min(kChunkBytes, capacity / 8);
}

}  // namespace

TraceWriter::TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
                         const Options& options)
    : sink_(std::move(sink)),
      trace_id_(absl::HashOf(process.host, process.pid,
                             common::NowNs(CLOCK_REALTIME))),
      chunk_bytes_(ChunkBytes(options)) {
  context_.process = std::move(process);
  context_.process.ring = options.ring != 0;
  context_.process.rotated = options.rotate != 0;
}

bool TraceWriter::Resume(const Options& options) {
  if (!sink_->Resume(options)) return false;
  context_.sources.clear();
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
  if (context_.process.start_ns == 0) {
    context_.process.start_ns = window.start_ns;
    common::RestartCpuWait();
  }
}

void TraceWriter::Suspend() {
  // The window is already closed unless the recording failed.
  CloseWindow();
  sink_->Suspend();
  // Move the buffers out, because assigning an empty string keeps its capacity.
  std::exchange(packer_, {});
  std::exchange(encoded_, {});
}

void TraceWriter::Write(const format::ChunkBody& body,
                        const format::Losses& counts) {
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
  format::EncodeChunk(context_, body, encoded_);
  const absl::StatusOr<absl::string_view> frames =
      packer_.Pack({.content = body.content,
                    .trace_id = trace_id_,
                    .sequence = sequence_++,
                    .bounds = body.bounds,
                    .run = context_.process.run},
                   encoded_);
  written_losses_ = context_.losses;
  sources_changed_ = false;
  if (frames.ok()) {
    sink_->Append(*frames, counts);
  } else {
    context_.losses += counts;
    NoticeOnce(frames.status().message());
  }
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

bool TraceWriter::has_small_capacity() const {
  return chunk_bytes_ < kChunkBytes;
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
  return sources_changed_ || context_.losses != written_losses_;
}

}  // namespace gpuprof::recorder
