// How `gpuprof ctl` and a process talk. proto/control.proto describes it.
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

struct ControlAddress {
  explicit ControlAddress(pid_t pid);
  [[nodiscard]] const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&address);
  }

  sockaddr_un address = {};
  socklen_t size = 0;
};

// Who is at the other end of a connected socket.
std::optional<ucred> PeerOf(int socket);

// Reads until the other end stops writing. Returns zero or the errno.
int ReceiveAll(int socket, size_t limit_bytes, std::string& bytes);
int SendAll(int socket, absl::string_view bytes);
void SetTimeouts(int socket, int64_t timeout_ns);

struct LiveScope {
  std::string name;
  int64_t open_ns = 0;
};

struct LiveThread {
  uint32_t tid = 0;
  std::string name;
  std::vector<LiveScope> scopes;
};

struct LiveStatus {
  bool recording = false;
  std::string path;
  uint64_t ring_bytes = 0;
  uint64_t bytes = 0;
  uint64_t snapshots = 0;
  Process process;
  int64_t recorded_ns = 0;
  Losses losses;
  std::vector<SourceStatus> sources;
  std::vector<LiveThread> threads;
  // Each range is an entry with one scope, and the thread that began it.
  std::vector<LiveThread> ranges;
  std::vector<NamedOpenWork> open_work;
};

// An empty `error` means success.
std::string EncodeReply(absl::string_view error, const LiveStatus& status);

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_CONTROL_H_
