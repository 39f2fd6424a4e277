// Sends a request to a running process.
#ifndef GPUPROF_LIB_TOOLS_CTL_CLIENT_H_
#define GPUPROF_LIB_TOOLS_CTL_CLIENT_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "control.pb.h"

namespace gpuprof::ctl {

struct Target {
  pid_t pid = 0;
  int64_t timeout_ns = 0;
};

// A reply that holds an error comes back as that error.
absl::StatusOr<proto::Reply> Ask(const Target& target,
                                 const std::string& request);

// Succeeds only once this process can read the file. A relative `output` is
// taken from this process's folder, and an empty one leaves it to the target.
absl::StatusOr<proto::Reply> AskForSnapshot(const Target& target,
                                            const std::string& output);

}  // namespace gpuprof::ctl

#endif  // GPUPROF_LIB_TOOLS_CTL_CLIENT_H_
