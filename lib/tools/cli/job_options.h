// The flags and the progress line that all trace-reading subcommands share. A
// job is the set of traces of one run, from all its processes.
#ifndef GPUPROF_LIB_TOOLS_CLI_JOB_OPTIONS_H_
#define GPUPROF_LIB_TOOLS_CLI_JOB_OPTIONS_H_

#include <cstddef>

#include "analysis/framework/selection.h"
#include "reader/job/job.h"
#include "tools/cli/print.h"

namespace gpuprof::cli {

struct JobOptions {
  reader::JobRequest job;
  analysis::Filter filter;
  TableOptions tables;
};

// The default of --jobs: the CPU cores that this process may use, up to 8.
size_t DefaultThreads();
// Raises the limit on open files and tunes malloc for reading traces. `gpuprof
// run` must not call this before it starts the program, which would inherit the
// limit.
void PrepareToRead();

// Calls AddTraces, AddTableOptions and AddFilters.
void AddJobOptions(CLI::App& command, JobOptions& options);
// Adds the flags that select ranks, GPUs and times, and that control reading.
void AddFilters(CLI::App& command, JobOptions& options);
// Adds --format, --top and --width.
void AddTableOptions(CLI::App& command, TableOptions& options);
// Adds the positional TRACE arguments.
void AddTraces(CLI::App& command, JobOptions& options);

// Shows a percentage on standard error while `job` is being read, if standard
// error is a terminal and the read takes more than half a second. The
// destructor erases the line.
class ProgressLine {
 public:
  explicit ProgressLine(reader::JobRequest& job);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  int percent_ = -1;  // The last percentage shown, or -1 if none.
};

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_JOB_OPTIONS_H_
