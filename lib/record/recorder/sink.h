// The destination of a trace's compressed chunks: files or an in-memory ring
// buffer. A chunk is a block of the trace that is compressed and decoded on its
// own. Each TraceWriter owns one Sink, made by one of the functions at the
// end of this file.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SINK_H_
#define GPUPROF_LIB_RECORD_RECORDER_SINK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/format/records.h"
#include "common/trace_files/output_file.h"
#include "gpuprof/options.hpp"
#include "record/journal/layout.h"
#include "record/recorder/trace_files.h"

namespace gpuprof::recorder {

// While a window (the period from start() to stop()) is open, only the drain
// thread, the background thread that builds the chunks, may use the sink,
// except for the Await methods.
class Sink {
 public:
  // A function that appends the chunks captured by Capture() to a file. Any
  // thread may call it, at any later time.
  using CapturedChunks = std::function<absl::Status(common::OutputFile&)>;

  // Where in a file trace a chunk goes. A ring buffer has only kTrace.
  using Target = TraceFiles::Target;

  virtual ~Sink() = default;

  // Resume is called before each window, and Suspend after it. Resume returns
  // false if the earlier chunks are gone, so that the trace cannot continue.
  // `journal` is where in the journal the sink keeps the chunks that would be
  // lost with the process, or null if there is no journal.
  virtual bool Resume(const Options& options, LogState* journal) = 0;
  virtual void Suspend() {}

  // Stores one chunk, given as its zstd `frames`. `counts` holds the numbers of
  // events in the chunk, which count as lost if it cannot be stored. Calls
  // `in_journal` once the journal has the chunk, and before any file has.
  virtual void Append(absl::string_view frames, const format::Losses& counts,
                      Target target, absl::FunctionRef<void()> in_journal) = 0;
  // Like Append, for chunks whose events the journal already has.
  virtual void AppendCopy(absl::string_view /*frames*/,
                          const format::Losses& /*counts*/, Target /*target*/) {
  }
  // Adds the events lost since the last call to `total`.
  virtual void TakeLosses(format::Losses& /*total*/) {}
  // The first error of this window, or OK.
  virtual absl::Status failure() { return absl::OkStatus(); }
  // Waits up to the option `disk_wait` until all chunks so far are stored.
  // Returns DeadlineExceeded on timeout, and otherwise failure().
  virtual absl::Status AwaitWrites() { return absl::OkStatus(); }
  // Waits briefly until the trace's first chunk is stored.
  virtual void AwaitFirstChunk() {}

  // Captures the chunks stored so far, for a snapshot, which is a copy of them
  // in a new file.
  virtual CapturedChunks Capture() = 0;

  // The bytes in the ring buffer, or all bytes queued for the disk so far.
  [[nodiscard]] virtual uint64_t bytes() const = 0;
  // Empty for a sink without a file.
  [[nodiscard]] virtual std::string path() const { return ""; }
};

// Returns a sink that writes to `files` on a background thread. Call Resume
// before the first Append.
std::unique_ptr<Sink> MakeFileSink(TraceFiles files);

// Returns a sink that keeps the newest chunks that fit in `bytes` of memory.
// Call Resume before the first Append.
std::unique_ptr<Sink> MakeRingSink(uint64_t bytes);

// Returns a sink that discards its chunks.
std::unique_ptr<Sink> MakeNullSink();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SINK_H_
