// Writes the chunks of one trace during one window. For a summary with a recent
// file, each flush writes recent chunks, and the end of a summary interval
// writes the chunks that replace them.
#include "record/recorder/window_trace.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/clock/ticks.h"
#include "record/recorder/styles.h"

namespace gpuprof::recorder {
namespace {

// How long a summary remembers the scopes around a launch, whose record comes
// only after the call has returned.
constexpr int64_t kPathHistoryNs = 120'000'000'000;
// A summary's chunk that has grown to this size is written early.
constexpr size_t kMaxSummaryChunkBytes = size_t{1} << 20;

HostEncoder::Mode ModeOf(const TraceWriter& writer) {
  using enum HostEncoder::Mode;
  return writer.has_recent_file() ? kSummaryWithRecentChunks
         : writer.totals_only()   ? kSummary
                                  : kEvents;
}

}  // namespace

WindowTrace::WindowTrace(TraceWriter& writer, SlowScopeCheck check)
    : writer_(writer), host_(ProcessNames(), ModeOf(writer), std::move(check)) {
  writer.BeginWindow();
  if (writer.totals_only()) summarizer_.emplace(ProcessNames(), host_.paths());
}

void WindowTrace::WriteHostChunk(int64_t last_ns, uint64_t blocks_read,
                                 bool list_all_ranges,
                                 TraceWriter::DescribeQueues describe) {
  HostEncoder::Chunk chunk = host_.FinishChunk(last_ns, list_all_ranges);
  writer_.Write(chunk.body, chunk.counts, describe);
  blocks_saved_ = blocks_read;
  host_.Recycle(std::move(chunk));
  if (host_.interval_bytes() >= kMaxSummaryChunkBytes) {
    WriteHostInterval(list_all_ranges);
  }
}

void WindowTrace::AddRecords(
    format::RecordChunk& batch, absl::Span<const format::Device> devices,
    absl::Span<const format::NamedOpenWork> open_work) {
  if (!summarizer_) {
    for (const format::NamedOpenWork& work : open_work) batch.Add(work);
    writer_.Write(batch.Finish(devices), {.gpu_records = batch.records()});
    return;
  }
  std::vector<RecordSummarizer::Chunk*> chunks = {&records_};
  if (writer_.has_recent_file()) chunks.push_back(&interval_records_);
  summarizer_->Add(batch, chunks);
  host_.paths().ForgetBefore(
      std::min(common::NowNs(), batch.bounds().first_ns) - kPathHistoryNs);
  devices_.assign(devices.begin(), devices.end());
  open_work_.assign(open_work.begin(), open_work.end());
  if (records_.size() >= kMaxSummaryChunkBytes) WriteRecordSums();
}

bool WindowTrace::WriteRecordSums() {
  if (!records_.has_batches()) return false;
  // A reader tells by these times which recent chunks an interval includes, so
  // they must increase.
  records_last_ns_ = std::max(common::NowNs(), records_last_ns_ + 1);
  const format::Losses counts = {.gpu_records = records_.records()};
  writer_.Write(records_.Finish(devices_, open_work_, records_last_ns_),
                counts);
  if (interval_records_.size() >= kMaxSummaryChunkBytes) WriteRecordInterval();
  return true;
}

void WindowTrace::WriteHostInterval(bool list_all_ranges) {
  const HostEncoder::Chunk chunk = host_.FinishInterval(list_all_ranges);
  writer_.WriteInterval(chunk.body, chunk.counts);
}

void WindowTrace::WriteRecordInterval() {
  if (!interval_records_.has_batches()) return;
  const format::Losses counts = {.gpu_records = interval_records_.records()};
  writer_.WriteInterval(
      interval_records_.Finish(devices_, open_work_, records_last_ns_), counts);
}

void WindowTrace::EndInterval(bool now, bool list_all_ranges) {
  const int64_t now_ns = common::NowNs();
  if (!writer_.has_recent_file() || (!now && now_ns < interval_end_ns_)) return;
  interval_end_ns_ = now_ns + writer_.summary_interval_ns();
  // The last chunk of a window is a host chunk.
  WriteRecordInterval();
  WriteHostInterval(list_all_ranges);
  writer_.RestartRecentFile();
}

}  // namespace gpuprof::recorder
