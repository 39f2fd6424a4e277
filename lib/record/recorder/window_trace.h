// One of the traces that a window writes. A window is one period of recording,
// from start() to stop(). It has one trace, or two if it keeps a summary in a
// file and every event in a ring buffer. This class joins the trace's writer to
// the encoders that fill its chunks, the self-contained blocks of a trace.
#ifndef GPUPROF_LIB_RECORD_RECORDER_WINDOW_TRACE_H_
#define GPUPROF_LIB_RECORD_RECORDER_WINDOW_TRACE_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "record/encoder/host_encoder.h"
#include "record/encoder/record_summarizer.h"
#include "record/recorder/trace_writer.h"

namespace gpuprof::recorder {

// After construction, only the drain thread uses it.
class WindowTrace {
 public:
  // Begins the window in `writer`, which must outlive this object.
  WindowTrace(TraceWriter& writer, SlowScopeCheck check);

  TraceWriter& writer() { return writer_; }
  HostEncoder& host() { return host_; }
  // For a summary. Also adds its sums of scopes to `sums`.
  void AlsoSumInto(format::TotalsTable& sums) {
    host_.AlsoSumInto(sums);
    if (summarizer_) summarizer_->AlsoSumInto(sums);
  }

  // Writes the host events so far as a chunk that ends at `last_ns`, even if
  // there are none. `blocks_read` is the number of queue blocks read so far.
  void WriteHostChunk(int64_t last_ns, uint64_t blocks_read,
                      bool list_all_ranges,
                      TraceWriter::DescribeQueues describe);
  // How many of the queue blocks read so far a recovery no longer needs.
  [[nodiscard]] uint64_t blocks_saved() const { return blocks_saved_; }

  // Takes a batch of the sources' records. A full trace writes it as a chunk,
  // and a summary adds it to its sums. `open_work` is the unfinished GPU work.
  void AddRecords(format::RecordChunk& batch,
                  absl::Span<const format::Device> devices,
                  absl::Span<const format::NamedOpenWork> open_work);
  // Writes the sums of a summary's records. Returns false if there are none.
  bool WriteRecordSums();
  // If the summary has a recent file and its interval is over, or with `now`,
  // writes the interval's chunks. Call it directly after WriteHostChunk.
  void EndInterval(bool now, bool list_all_ranges);

  // When the latest host chunk was written by a flush.
  int64_t last_flush_ns = 0;

 private:
  void WriteHostInterval(bool list_all_ranges);
  void WriteRecordInterval();

  TraceWriter& writer_;
  HostEncoder host_;
  uint64_t blocks_saved_ = 0;

  // The rest is only for a summary.
  std::optional<RecordSummarizer> summarizer_;
  RecordSummarizer::Chunk records_;
  RecordSummarizer::Chunk interval_records_;
  std::vector<format::Device> devices_;
  std::vector<format::NamedOpenWork> open_work_;
  int64_t records_last_ns_ = 0;  // The end of the latest record chunk.
  int64_t interval_end_ns_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_WINDOW_TRACE_H_
