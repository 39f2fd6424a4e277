// Reads files and folders of traces as one job.
#ifndef GPUPROF_LIB_READER_JOB_H_
#define GPUPROF_LIB_READER_JOB_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/model.h"
#include "reader/name_table.h"

namespace gpuprof::reader {

struct JobRequest {
  std::vector<std::string> paths;
  // Empty for all. A process without a rank counts as rank zero.
  std::vector<uint32_t> ranks;
};

struct JobSummary {
  std::vector<ProcessSummary> processes;
  // Why some traces in the folders could not be read.
  std::vector<std::string> unreadable;
};

// Fails if a path holds no readable trace. Memory follows the number of names
// and of operations in flight, not the traces' length.
absl::StatusOr<JobSummary> ReadJob(const JobRequest& request, NameTable& names,
                                   const Audience& audience);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_H_
