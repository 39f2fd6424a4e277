// A name means the newest run. Before a run writes, it moves the files of an
// earlier one from "run.gpuprof" to "run.old-ID.gpuprof".
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_EARLIER_RUN_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_EARLIER_RUN_H_

#include <string>

#include "common/format/records.h"

namespace gpuprof::common {

// `path` is this process's own trace. Each rank moves its own files, and rank 0
// also those that no rank of this run will. Files that a running process is
// writing stay, and so do those of this very `gpuprof run`. Returns the name
// that now stands for the earlier run, or nothing if none was moved.
std::string SetEarlierRunAside(const std::string& path,
                               const format::Process& process);
// The same, but removes the files.
void RemoveEarlierRun(const std::string& path, const format::Process& process);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_EARLIER_RUN_H_
