// The socket through which `gpuprof ctl` reaches this process.
#ifndef GPUPROF_LIB_RECORD_SESSION_CONTROL_SOCKET_H_
#define GPUPROF_LIB_RECORD_SESSION_CONTROL_SOCKET_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuprof::session {

using RequestHandler = std::string (*)(absl::string_view request);

// Answers this user's requests, one at a time, on a thread that lasts as long
// as the program. Does nothing the second time. One caller at a time.
absl::Status Listen(RequestHandler handler);

void ForgetListenerAfterFork();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_CONTROL_SOCKET_H_
