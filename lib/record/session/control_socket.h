// The Unix domain socket server through which `gpuprof ctl` reaches this
// process.
#ifndef GPUPROF_LIB_RECORD_SESSION_CONTROL_SOCKET_H_
#define GPUPROF_LIB_RECORD_SESSION_CONTROL_SOCKET_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuprof::session {

// Returns the reply to a request. Runs on the server thread.
using RequestHandler = std::string (*)(absl::string_view request);

// Starts a thread that serves requests one at a time until the program ends.
// Only clients with the process's effective user id are served. Does nothing if
// the thread is already running. Not thread-safe.
absl::Status Listen(RequestHandler handler);

// Call in a forked child, so that Listen starts a new server there.
void ResetListenerAfterFork();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_CONTROL_SOCKET_H_
