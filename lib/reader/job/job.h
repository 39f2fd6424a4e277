// Reads trace files and folders as one job. ReadJob is the entry point of the
// reader: it finds the processes, reads them in parallel and dispatches their
// records to visitors.
//
// A job is all processes of one run, such as the ranks of an MPI program. A
// visitor (reader/model/model.h) receives the records of one process.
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

// What to read, and how.
struct JobRequest {
  // Whether `ranks` selects the process.
  [[nodiscard]] bool Wants(const format::Process& process) const {
    return ranks.empty() ||
           absl::c_linear_search(ranks, process.rank.value_or(0));
  }

  std::vector<std::string> paths;  // Files and folders.
  // The ranks to read, or empty for all. A process without a rank counts as 0.
  std::vector<uint32_t> ranks;
  LogHints hints;  // For nvidia-smi and dcgmi logs.
  // Extra names of kernels and operators that communicate; see
  // IsCommunicationName().
  std::vector<std::string> communication_patterns;
  // Traces in which the CUDA graphs of the job were captured.
  std::vector<std::string> graph_captures;
  // How many files are read concurrently.
  size_t threads = 1;
  // Called periodically on the caller's thread, with the fraction that is done.
  std::function<void(double)> on_progress;
  // Connects the ranks of gpuprof-mpi, the version of the tool that reads a job
  // on many MPI ranks. It is null in plain gpuprof. With a transport, each rank
  // reads on a single thread.
  Transport* transport = nullptr;
};

struct JobSummary {
  std::vector<ProcessSummary> processes;  // Sorted by rank.
  // The traces that were skipped, each as a path and the reason.
  std::vector<std::string> unreadable;
};

// The visitors for one process. They run on the thread that reads the process.
struct ProcessVisitors {
  VisitorList visitors;
  // Optional. Called on the thread of ReadJob's caller after the process has
  // been read. The order of these calls is the same in every run.
  std::function<void()> finish;
};

// Creates the visitors for a process. It may be called concurrently.
using VisitorFactory = std::function<ProcessVisitors(const format::Process&,
                                                     const format::ClockPair&)>;

// Reads the job. Fails if any of the paths has no readable trace.
absl::StatusOr<JobSummary> ReadJob(const JobRequest& request, NameTable& names,
                                   const VisitorFactory& factory);

// Dispatches all processes to the same visitors, one process after another.
absl::StatusOr<JobSummary> ReadJob(JobRequest request, NameTable& names,
                                   const VisitorList& visitors);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_JOB_H_
