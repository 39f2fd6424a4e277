// The process's traces, and the rules of start, stop, flush and snapshot.
#ifndef GPUPROF_LIB_RECORDER_CONTROLLER_H_
#define GPUPROF_LIB_RECORDER_CONTROLLER_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "gpuprof/gpuprof.h"
#include "recorder/recording.h"

namespace gpuprof::recorder {

// One caller at a time.
class Controller {
 public:
  absl::Status Start(absl::Span<const gpuprof_option> given,
                     absl::Span<const SourceStarter> sources);
  absl::Status Stop();
  absl::Status Flush();
  absl::Status Snapshot(absl::string_view output);

  // The file of the latest trace or snapshot.
  [[nodiscard]] const std::string& output_path() const { return output_path_; }

 private:
  absl::StatusOr<TraceWriter*> ContinueOrCreateTrace(const Options& options);

  // By resolved name, so that a later window can continue any of them.
  std::map<std::string, std::unique_ptr<TraceWriter>> files_;
  // Kept after stop(), for a snapshot, until a start() with other options.
  std::unique_ptr<TraceWriter> ring_;
  TraceWriter* latest_ = nullptr;
  Options options_;
  std::string output_path_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_CONTROLLER_H_
