// The client side of the control socket (see proto/control.proto), through
// which `gpuprof ctl` and `gpuprof monitor` reach a running process.
#ifndef GPUPROF_LIB_TOOLS_CTL_CLIENT_H_
#define GPUPROF_LIB_TOOLS_CTL_CLIENT_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "control.pb.h"

namespace gpuprof::ctl {

// The process to contact, and the timeout of each socket operation.
struct Target {
  pid_t pid = 0;
  int64_t timeout_ns = 0;
};

// Sends "status", "start" or "stop", and waits for the reply. An error in the
// reply is returned as an error status.
absl::StatusOr<proto::Reply> SendRequest(const Target& target,
                                         const std::string& request);

// Makes the target save a snapshot (a copy of its in-memory ring buffer, or of
// its trace so far), and checks that this process can read the file. A relative
// `output` is relative to this process's working directory. If `output` is
// empty, the target chooses the name.
absl::StatusOr<proto::Reply> RequestSnapshot(const Target& target,
                                             const std::string& output);

}  // namespace gpuprof::ctl

#endif  // GPUPROF_LIB_TOOLS_CTL_CLIENT_H_
