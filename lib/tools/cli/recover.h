// Lets the commands that read traces first recover the last events of the
// processes that were killed on this host; see tools/recover/recover.h.
#ifndef GPUPROF_LIB_TOOLS_CLI_RECOVER_H_
#define GPUPROF_LIB_TOOLS_CLI_RECOVER_H_

#include <cstdint>
#include <string>
#include <vector>

namespace gpuprof::cli {

// Recovers the traces that `paths`, trace names or folders, may lead to. Says
// on standard error where a ring buffer was saved, and what failed.
void RecoverBeforeReading(const std::vector<std::string>& paths);
// The same for the traces of one `gpuprof run`.
void RecoverRun(uint64_t run_id);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_RECOVER_H_
