// Keeps an output name pointing at the newest run. Before a run writes
// "run.gpuprof", it renames an earlier run's files to "run.old-ID.gpuprof".
//
// A run's files may have these tags before ".gpuprof": ".rankN" for a rank,
// ".N" if another process had taken the name, and ".partN" for each file of a
// trace that was split by size (rotated). Each file stores its run id, the
// number that all processes of a run share, or zero if there is none. The ID in
// ".old-ID" is a prefix of the earlier run's id.
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_EARLIER_RUN_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_EARLIER_RUN_H_

#include <string>

#include "common/format/records.h"

namespace gpuprof::common {

// `path` is the trace that this process is about to write. Each rank renames
// the earlier files of its own name. Rank 0 also renames the files that match
// no rank of this run. Files stay if a running process is writing them, or if
// they belong to the current `gpuprof run`. Returns the name by which the
// earlier run can be read afterwards, or "" if nothing was renamed.
std::string MoveEarlierRunAside(const std::string& path,
                                const format::Process& process);
// Selects the same files as MoveEarlierRunAside, but deletes them.
void RemoveEarlierRun(const std::string& path, const format::Process& process);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_EARLIER_RUN_H_
