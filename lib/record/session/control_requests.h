// Executes the requests that `gpuprof ctl` sends to this process.
#ifndef GPUPROF_LIB_RECORD_SESSION_CONTROL_REQUESTS_H_
#define GPUPROF_LIB_RECORD_SESSION_CONTROL_REQUESTS_H_

#include <string>

#include "absl/strings/string_view.h"

namespace gpuprof::session {

// The RequestHandler for control_socket.h. `request` is "status", "start",
// "stop" or "snapshot PATH", which saves a copy of the trace so far. Returns
// the encoded reply, which holds either an error or the current status.
std::string HandleControlRequest(absl::string_view request);

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_CONTROL_REQUESTS_H_
