// The interface between the job reader (reader/job) and the readers of file
// formats. A format's reader takes an OpenContext, and returns one
// ProcessSource for each process in the file.
#ifndef GPUPROF_LIB_READER_MODEL_PROCESS_SOURCE_H_
#define GPUPROF_LIB_READER_MODEL_PROCESS_SOURCE_H_

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "reader/model/nccl_splits.h"

namespace gpuprof::reader {

struct GraphCaptures;

// The fraction of one file that has been read. The reading thread updates it,
// and any thread may call done().
class Progress {
 public:
  // Begins a stage that takes the fraction from the end of the previous stage
  // to `until`.
  void BeginStage(double until) {
    from_ = until_;
    until_ = until;
  }
  // Reports that `done` of the current stage's `total` units are complete.
  template <typename Number>
  void Set(Number done, Number total) {
    const double fraction = total > 0 ? static_cast<double>(done) / total : 0;
    done_.store(from_ + (until_ - from_) * std::clamp(fraction, 0.0, 1.0),
                std::memory_order_relaxed);
  }
  [[nodiscard]] double done() const {
    return done_.load(std::memory_order_relaxed);
  }

 private:
  double from_ = 0;
  double until_ = 0;
  std::atomic<double> done_ = 0;
};

// A process that has been found in a file, but whose records have not been
// dispatched yet.
struct ProcessSource {
  // Dispatches all records of the process, and then EndProcess.
  [[nodiscard]] ProcessSummary Replay(const NameTable& names,
                                      const VisitorList& visitors) const;

  format::Process process;
  format::ClockPair clock;  // Relates the trace's times to Unix time.
  // Dispatches all records, but not EndProcess. It may be called only once.
  std::function<ProcessSummary(const VisitorList&)> read;
  // True if another rank of gpuprof-mpi, the MPI version of the tool, reads the
  // process. The visitors then get only Serialize, and no EndProcess.
  bool read_elsewhere = false;
};

using ProcessSources = absl::StatusOr<std::vector<ProcessSource>>;

// What the user says, with --columns and --interval, about an nvidia-smi or
// dcgmi log that lacks a header or timestamps.
struct LogHints {
  std::string columns;
  std::optional<int64_t> interval_ns;
};

// The file to open, and the objects that its reader may use until all of its
// processes have been read.
struct OpenContext {
  const std::string& path;
  NameTable& names;
  Progress& progress;
  LogHints hints = {};
  SplitCommunicators split_communicators = {};  // From ResolveSplits.
  // From --graph-capture, or null.
  std::shared_ptr<const GraphCaptures> graph_captures = nullptr;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_PROCESS_SOURCE_H_
