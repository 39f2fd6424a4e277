// The control protocol between `gpuprof ctl` and a profiled process: the socket
// address, socket I/O and the encoding of the reply. proto/control.proto is the
// reference for the protocol and the fields.
#ifndef GPUPROF_LIB_COMMON_FORMAT_CONTROL_H_
#define GPUPROF_LIB_COMMON_FORMAT_CONTROL_H_

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/format/records.h"

namespace gpuprof::format {

// The abstract Unix socket address on which process `pid` listens.
struct ControlAddress {
  explicit ControlAddress(pid_t pid);
  [[nodiscard]] const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&address);
  }

  sockaddr_un address = {};
  socklen_t size = 0;
};

// Returns the credentials of a connected socket's peer (SO_PEERCRED).
std::optional<ucred> PeerOf(int socket);

// Appends to `bytes` until the peer shuts down its side. Returns 0 or an errno
// value, which is EMSGSIZE for more than `limit_bytes`.
int ReceiveAll(int socket, size_t limit_bytes, std::string& bytes);
// Sends `bytes` and then shuts down writing. Returns 0 or an errno value.
int SendAll(int socket, absl::string_view bytes);
// Sets the socket's send and receive timeouts.
void SetTimeouts(int socket, int64_t timeout_ns);

// A scope or range that has begun and not yet ended. Both are named intervals,
// but a scope nests on its thread and a range need not.
struct LiveScope {
  std::string name;
  int64_t open_ns = 0;  // How long ago the scope began.
};

struct LiveThread {
  uint32_t tid = 0;
  std::string name;
  std::vector<LiveScope> scopes;  // Outermost first.
};

struct LivePythonThread {
  uint32_t tid = 0;
  bool waits_for_gil = false;
  // Each frame's function and line, outermost first.
  std::vector<std::pair<std::string, std::string>> frames;
};

// The current state of a process, as `gpuprof ctl status` shows it.
struct LiveStatus {
  bool recording = false;
  std::string path;  // The trace file, or the latest snapshot.
  // With a ring buffer, the trace stays in memory and loses its oldest data. A
  // snapshot is a copy of the trace that was saved as a file.
  uint64_t ring_bytes = 0;  // The capacity of the ring buffer, or 0.
  uint64_t bytes = 0;       // Held in the ring buffer, or else written so far.
  uint64_t snapshots = 0;
  Process process;
  int64_t recorded_ns = 0;
  Losses losses;
  std::vector<SourceStatus> sources;
  std::vector<LiveThread> threads;
  // One entry for each open range: the thread that began it, with the range as
  // its only scope.
  std::vector<LiveThread> ranges;
  // GPU work that was launched and has not been seen to finish.
  std::vector<NamedOpenWork> open_work;
  // The level of each domain that the program has used so far.
  std::vector<std::pair<std::string, uint32_t>> domains;
  std::vector<LivePythonThread> python_threads;
};

// Returns a serialized Reply message. An empty `error` means success.
std::string EncodeReply(absl::string_view error, const LiveStatus& status);

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_CONTROL_H_
