// Reads files and folders of traces as one job.
#ifndef GPUPROF_LIB_READER_JOB_JOB_H_
#define GPUPROF_LIB_READER_JOB_JOB_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader {

class Transport;

struct JobRequest {
  [[nodiscard]] bool Wants(const format::Process& process) const {
    return ranks.empty() ||
           absl::c_linear_search(ranks, process.rank.value_or(0));
  }

  std::vector<std::string> paths;
  // Empty for all. A process without a rank counts as rank zero.
  std::vector<uint32_t> ranks;
  LogHints hints;
  // More kernels and operators that communicate; see NamesCommunication.
  std::vector<std::string> communication_patterns;
  // How many files are read at once.
  size_t threads = 1;
  // Called now and then on the caller's thread, with a part from 0 to 1.
  std::function<void(double)> on_progress;
  // Null, or those who share the reading. Each then reads on one thread.
  Transport* team = nullptr;
};

struct JobSummary {
  std::vector<ProcessSummary> processes;
  // Why some traces in the folders could not be read.
  std::vector<std::string> unreadable;
};

// Those who listen to one process, on whichever thread reads it.
struct Listeners {
  VisitorList visitors;
  // Called afterwards on the caller's thread, in the same order in every run.
  std::function<void()> finish;
};

// May be called on several threads at once.
using Listen =
    std::function<Listeners(const format::Process&, const format::ClockPair&)>;

// Fails if a path holds no readable trace.
absl::StatusOr<JobSummary> ReadJob(const JobRequest& request, NameTable& names,
                                   const Listen& listen);

// Tells one audience all processes, one after another.
absl::StatusOr<JobSummary> ReadJob(JobRequest request, NameTable& names,
                                   const VisitorList& visitors);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_JOB_H_
