// The flags and the progress line of the commands that read traces.
#ifndef GPUPROF_LIB_TOOLS_CLI_JOB_OPTIONS_H_
#define GPUPROF_LIB_TOOLS_CLI_JOB_OPTIONS_H_

#include <cstddef>

#include "analysis/framework/selection.h"
#include "tools/cli/common.h"
#include "reader/job/job.h"

namespace gpuprof::cli {

struct JobOptions {
  reader::JobRequest job;
  analysis::Filter filter;
  TableOptions tables;
};

size_t DefaultThreads();
// It changes limits that the program of `gpuprof run` must not inherit.
void PrepareToRead();

// It adds the next three.
void AddJobOptions(CLI::App& command, JobOptions& options);
void AddFilters(CLI::App& command, JobOptions& options);
void AddTableOptions(CLI::App& command, TableOptions& options);
void AddTraces(CLI::App& command, JobOptions& options);

// While it exists, a long reading shows how far it is, if standard error is a
// terminal.
class ProgressLine {
 public:
  explicit ProgressLine(reader::JobRequest& job);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  int percent_ = -1;  // Below zero until it is shown.
};

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_JOB_OPTIONS_H_
