// What the reader of a file format gives to the job.
#ifndef GPUPROF_LIB_READER_MODEL_PROCESS_SOURCE_H_
#define GPUPROF_LIB_READER_MODEL_PROCESS_SOURCE_H_

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "reader/model/nccl_splits.h"

namespace gpuprof::reader {

// How much of one file has been read, for another thread to show.
class Progress {
 public:
  // What follows takes it from where it is to `until`, of 1.
  void BeginStage(double until) {
    from_ = until_;
    until_ = until;
  }
  template <typename Number>
  void Set(Number done, Number of) {
    const double part = of > 0 ? static_cast<double>(done) / of : 0;
    done_.store(from_ + (until_ - from_) * std::clamp(part, 0.0, 1.0),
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

// A process that has been found, and not told yet.
struct ProcessSource {
  // Tells the audience the whole process, with EndProcess.
  [[nodiscard]] ProcessSummary Play(const NameTable& names,
                                    const VisitorList& visitors) const;

  format::Process process;
  format::ClockPair clock;
  // Tells the audience all that comes before EndProcess. Call it once.
  std::function<ProcessSummary(const VisitorList&)> read;
  // Then the audience gets only the results, and no EndProcess.
  bool read_elsewhere = false;
};

using ProcessSources = absl::StatusOr<std::vector<ProcessSource>>;

// What a log of nvidia-smi or dcgmi may not say of itself.
struct LogHints {
  std::string columns;
  std::optional<int64_t> interval_ns;
};

// A file to open, and what its processes may use until they are read.
struct Opening {
  const std::string& path;
  NameTable& names;
  Progress& progress;
  LogHints hints = {};
  SplitCommunicators split_communicators = {};
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_PROCESS_SOURCE_H_
