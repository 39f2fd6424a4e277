// Implements start, stop, flush and snapshot. Owns the process's traces and the
// active Recording. A "window" is the period from one start to its stop, and a
// trace can hold several. session::Session decides when to call this class.
//
// A trace is written in compressed blocks called chunks, either to files or to
// a ring buffer in memory that keeps the newest. A snapshot copies the chunks
// so far to a new file. A source supplies records other than scopes, such as
// GPU activity; see source.h.
#ifndef GPUPROF_LIB_RECORD_RECORDER_CONTROLLER_H_
#define GPUPROF_LIB_RECORD_RECORDER_CONTROLLER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/control.h"
#include "record/recorder/recording.h"
#include "record/recorder/snapshot.h"

namespace gpuprof::recorder {

// True in a child that was forked from a process that had used gpuprof.
inline constinit bool is_forked_child = false;

// Not thread-safe: callers hold the session's mutex.
class Controller {
 public:
  // A snapshot that has been captured but not yet written to the file `name`.
  struct PendingSnapshot {
    Sink::CapturedChunks chunks;
    common::OutputName name;
  };

  // Opens a window, whose first step (iteration of the main loop) gets the
  // number `first_step`. Continues an earlier trace if the output is the same.
  // Requires !IsRecording().
  absl::Status Start(const Options& options, uint64_t first_step,
                     absl::Span<const SourceStarter> sources);
  // Starts one more source in the open window. Does nothing if none is open.
  void AddSource(SourceStarter start);
  // See Recording::Stop.
  absl::Status Stop(bool by_program);
  // Deletes the latest trace file if it has no events, losses or warnings.
  void DiscardIfEmpty();
  absl::Status Flush();
  // The status that `gpuprof ctl` shows.
  format::LiveStatus Describe();
  // The totals of all windows so far.
  TotalsByName ReadTotals();
  // For the option `summary`. Call it once recording has stopped for good.
  void PrintCallTree();

  // The caller writes the snapshot between BeginSnapshot and EndSnapshot
  // without holding the mutex, so that a slow disk blocks no other caller. An
  // empty `output` means the `output` option. `reason` is a message for the
  // user, such as "the program ended", which is stored in the snapshot.
  // `unix_ns` is the date in the file's name, if that has one.
  absl::StatusOr<PendingSnapshot> BeginSnapshot(absl::string_view output,
                                                const std::string& reason,
                                                int64_t unix_ns);
  void EndSnapshot(std::string path) { output_->AddSnapshot(std::move(path)); }

  // The path of the latest trace or snapshot.
  [[nodiscard]] std::string OutputPath() const { return output_->path(); }
  // Whether a window is open. Also cleans up a window that has ended without
  // Stop; see Recording::HasEnded.
  bool IsRecording();
  [[nodiscard]] bool HasRing() const { return ring_ != nullptr; }
  // If the latest window had both a summary and a ring buffer, the file that
  // requests a snapshot (common/format/file_names.h). Otherwise empty.
  [[nodiscard]] std::string SnapshotRequestPath() const;

 private:
  // These two return a writer that is ready for a new window: the existing
  // writer if the options match, or else a new one.
  absl::StatusOr<TraceWriter*> ResumeRing(const Options& options,
                                          const common::OutputName& name,
                                          const format::Process& process);
  absl::StatusOr<TraceWriter*> ResumeFile(const Options& options,
                                          const common::OutputName& name,
                                          const format::Process& process);

  TraceWriter* ResumeCallTree(format::Process process);

  // All file traces so far, so that a later window can continue any of them.
  // The key is the resolved path, the options `rotate` and `keep`, and the
  // summary interval.
  std::map<std::tuple<std::string, uint64_t, uint64_t, int64_t>,
           std::unique_ptr<TraceWriter>>
      files_;
  // The ring buffer outlives stop() so that a snapshot can still save it. A
  // start() with different options frees it.
  std::unique_ptr<TraceWriter> ring_;
  std::unique_ptr<TriggeredSnapshots> triggered_;
  // The trace of the open or the latest window.
  TraceWriter* trace_ = nullptr;
  // Set if that trace is a ring buffer, and the window also wrote a summary.
  TraceWriter* summary_ = nullptr;
  // The trace that computes the call tree, and stores nothing.
  std::unique_ptr<TraceWriter> call_tree_;
  RunningTotals totals_;
  Options options_;
  // Shared with the thread that writes a triggered snapshot, which may outlive
  // the ring buffer.
  std::shared_ptr<LatestOutput> output_ = std::make_shared<LatestOutput>();
  std::unique_ptr<Recording> recording_;
  // The result of a window that ended by itself, until Stop returns it.
  absl::Status unreported_error_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_CONTROLLER_H_
