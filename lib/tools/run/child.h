// Runs the profiled program as a child of `gpuprof run`. Signals, job control
// and the exit status pass through, so that a shell or launcher sees the same
// behaviour as without gpuprof.
#ifndef GPUPROF_LIB_TOOLS_RUN_CHILD_H_
#define GPUPROF_LIB_TOOLS_RUN_CHILD_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpuprof::run {

struct ChildExit {
  pid_t pid = 0;
  int wait_status = 0;  // As from waitpid.
};

// Runs `command`, and forwards signals to it until it ends. After that, SIGINT,
// SIGTERM and SIGHUP make this process call ExitLike. Returns NotFound if the
// program does not exist, and PermissionDenied for any other failure to start
// it.
absl::StatusOr<ChildExit> RunChild(const std::vector<std::string>& command);

// Ends this process with the child's exit status, or by the child's signal.
[[noreturn]] void ExitLike(const ChildExit& child_exit);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_CHILD_H_
