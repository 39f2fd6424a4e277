#include "recorder/trace_writer.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "recorder/notice.h"
#include "recorder/ticks.h"

namespace gpuprof::recorder {
namespace {

// Larger chunks compress no better, and fall out of the cache.
constexpr size_t kChunkBytes = size_t{256} << 10;

}  // namespace

TraceWriter::TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
                         uint64_t ring_bytes)
    : sink_(std::move(sink)),
      trace_id_(absl::HashOf(process.host, process.pid, NowNs(CLOCK_REALTIME))),
      // A ring gives up whole chunks, so it needs many.
      chunk_bytes_(ring_bytes == 0 ? kChunkBytes
                                   : std::min(kChunkBytes, ring_bytes / 8)) {
  context_.process = std::move(process);
  context_.process.ring = ring_bytes != 0;
}

void TraceWriter::PrepareWindow() {
  context_.sources.clear();
  status_ = absl::OkStatus();
}

void TraceWriter::BeginWindow() {
  format::Window& window = context_.window;
  if (context_.process.start_ns != 0) {
    ++window.index;
    window.earlier_ns +=
        std::max<int64_t>(context_.clock.trace_ns - window.start_ns, 0);
  }
  window.start_ns = NowNs();
  window.closed = false;
  if (context_.process.start_ns == 0) {
    context_.process.start_ns = window.start_ns;
  }
}

void TraceWriter::Suspend() {
  sink_->Suspend();
  // Moved out, because assigning an empty string would keep the memory.
  std::exchange(packer_, {});
  std::exchange(encoded_, {});
}

void TraceWriter::Write(const format::ChunkBody& body,
                        const format::Losses& contents) {
  context_.clock = {NowNs(), NowNs(CLOCK_REALTIME)};
  format::EncodeChunk(context_, body, encoded_);
  const absl::StatusOr<absl::string_view> frames =
      packer_.Pack({.content = body.content,
                    .trace_id = trace_id_,
                    .sequence = sequence_++,
                    .bounds = body.bounds},
                   encoded_);
  const absl::Status status =
      frames.ok() ? sink_->Append(*frames) : frames.status();
  written_losses_ = context_.losses;
  sources_changed_ = false;
  if (status.ok()) return;
  context_.losses.scopes += contents.scopes;
  context_.losses.counters += contents.counters;
  context_.losses.marks += contents.marks;
  context_.losses.gpu_records += contents.gpu_records;
  status_.Update(status);
  NoticeOnce(status.message());
}

Sink::Contents TraceWriter::Capture() const {
  const format::Header end = {.content = format::Content::kSnapshotEnd,
                              .trace_id = trace_id_,
                              .sequence = sequence_,
                              .bounds = {}};
  return [chunks = sink_->Capture(), end](OutputFile& out) {
    absl::Status status = chunks(out);
    if (!status.ok()) return status;
    format::FramePacker packer;
    const absl::StatusOr<absl::string_view> frames = packer.Pack(end, "");
    return frames.ok() ? out.Append(*frames) : frames.status();
  };
}

void TraceWriter::SetSourceStatus(format::SourceStatus status) {
  std::erase_if(context_.sources, [&](const format::SourceStatus& known) {
    return known.name == status.name;
  });
  context_.sources.push_back(std::move(status));
  sources_changed_ = true;
}

bool TraceWriter::has_news() const {
  return sources_changed_ || context_.losses != written_losses_;
}

}  // namespace gpuprof::recorder
