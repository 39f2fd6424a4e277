// The process's traces, and the rules of start, stop, flush and snapshot.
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

// One caller at a time.
// Set in a child that was forked from a process that had used gpuprof.
inline constinit bool is_forked_child = false;

class Controller {
 public:
  struct Capture {
    Sink::Contents contents;
    common::OutputName name;
  };

  absl::Status Start(const Options& options, uint64_t first_step,
                     absl::Span<const SourceStarter> sources);
  // For the running window, if there is one.
  void AddSource(SourceStarter start);
  absl::Status Stop();
  // Removes the latest trace if it holds nothing.
  void DiscardIfEmpty();
  absl::Status Flush();
  format::LiveStatus Describe();

  // A snapshot is saved between these two, where its wait for the disk holds up
  // no other caller.
  absl::StatusOr<Capture> BeginSnapshot(absl::string_view output,
                                        const std::string& reason);
  void EndSnapshot(std::string path) { output_->NoteSnapshot(std::move(path)); }

  // The file of the latest trace or snapshot.
  [[nodiscard]] std::string OutputPath() const { return output_->path(); }
  bool IsRecording();
  [[nodiscard]] bool HasRing() const { return ring_ != nullptr; }

 private:
  absl::StatusOr<TraceWriter*> ResumeRing(const Options& options,
                                          const common::OutputName& name,
                                          const format::Process& process);
  absl::StatusOr<TraceWriter*> ResumeFile(const Options& options,
                                          const common::OutputName& name,
                                          const format::Process& process);

  // By resolved name and rotation, so that a later window can continue any.
  std::map<std::tuple<std::string, uint64_t, uint64_t>,
           std::unique_ptr<TraceWriter>>
      files_;
  // Kept after stop(), for a snapshot, until a start() with other options.
  std::unique_ptr<TraceWriter> ring_;
  std::unique_ptr<TriggeredSnapshots> triggered_;
  TraceWriter* latest_ = nullptr;
  Options options_;
  // Shared with the writer of a triggered snapshot, which may outlast its ring.
  std::shared_ptr<LatestOutput> output_ = std::make_shared<LatestOutput>();
  std::unique_ptr<Recording> recording_;
  absl::Status unreported_;  // Of a window that ended by itself.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_CONTROLLER_H_
