// Runs the program so that, to whoever started gpuprof, it is the program.
#ifndef GPUPROF_LIB_TOOLS_RUN_CHILD_H_
#define GPUPROF_LIB_TOOLS_RUN_CHILD_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpuprof::run {

struct Ending {
  pid_t pid = 0;
  int wait_status = 0;
};

// Passes signals on until the program ends. From then on SIGINT, SIGTERM and
// SIGHUP do what EndLike does. Fails with NotFound, or PermissionDenied for any
// other reason why it cannot be run.
absl::StatusOr<Ending> RunChild(const std::vector<std::string>& command);

// Exits with the same status, or dies of the same signal.
[[noreturn]] void EndLike(const Ending& ending);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_CHILD_H_
