// The socket I/O between `gpuprof ctl` and a profiled process, and the encoding
// of the process's reply. The literal numbers in the encoders are field numbers
// in proto/control.proto.
#include "common/format/control.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "common/format/encode.h"

namespace gpuprof::format {
namespace {

Message Encode(const LiveThread& thread) {
  Message out;
  out.Number(1, thread.tid).Bytes(2, thread.name);
  for (const LiveScope& scope : thread.scopes) {
    out.PresentBytes(
        3, Message().Bytes(1, scope.name).Number(2, scope.open_ns).bytes());
  }
  return out;
}

}  // namespace

// An abstract socket leaves no file behind when the process is killed, and no
// /tmp cleaner can remove it. The name includes the PID namespace, because
// containers may share abstract sockets and have the same process ids.
ControlAddress::ControlAddress(pid_t pid) {
  struct stat pid_ns = {};
  stat("/proc/thread-self/ns/pid", &pid_ns);
  const std::string name = absl::StrCat("gpuprof.", pid_ns.st_ino, ".", pid);
  address.sun_family = AF_UNIX;
  // The zero byte before the name is what makes the address abstract.
  size = offsetof(sockaddr_un, sun_path) + 1 +
         name.copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
}

std::optional<ucred> PeerOf(int socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return std::nullopt;
  }
  return peer;
}

int ReceiveAll(int socket, size_t limit_bytes, std::string& bytes) {
  std::array<char, 4096> buffer;
  while (bytes.size() <= limit_bytes) {
    const ssize_t count = recv(socket, buffer.data(), buffer.size(), 0);
    if (count == 0) return 0;
    if (count > 0) {
      bytes.append(buffer.data(), count);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return EMSGSIZE;
}

int SendAll(int socket, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  shutdown(socket, SHUT_WR);
  return 0;
}

void SetTimeouts(int socket, int64_t timeout_ns) {
  // Adding 1 avoids a timeout of zero, which would mean none at all.
  const int64_t us = timeout_ns / 1000 + 1;
  const timeval timeout = {us / 1'000'000, us % 1'000'000};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket, SOL_SOCKET, direction, &timeout, sizeof(timeout));
  }
}

std::string EncodeReply(absl::string_view error, const LiveStatus& status) {
  Message out;
  out.Bytes(1, error)
      .Flag(2, status.recording)
      .Bytes(3, status.path)
      .Number(4, status.ring_bytes)
      .Number(5, status.bytes)
      .Number(6, status.snapshots)
      .PresentBytes(7, EncodeFields(status.process).bytes())
      .Number(8, status.recorded_ns)
      .Bytes(9, EncodeFields(status.losses).bytes());
  for (const SourceStatus& source : status.sources) {
    out.PresentBytes(10, EncodeFields(source).bytes());
  }
  for (const LiveThread& thread : status.threads) {
    out.PresentBytes(11, Encode(thread).bytes());
  }
  for (const LiveThread& range : status.ranges) {
    out.PresentBytes(12, Encode(range).bytes());
  }
  for (const auto& [work, kernel, scope] : status.open_work) {
    // A kUnrecorded entry only says that records may be missing, and names no
    // work.
    if (work.state == OpenWork::State::kUnrecorded) continue;
    out.PresentBytes(13, Message()
                             .Number(1, work.stream_id.device)
                             .Number(2, work.stream_id.context)
                             .Number(3, work.stream_id.stream)
                             .Flag(4, work.state == OpenWork::State::kQueued)
                             .Number(5, work.span.duration_ns)
                             .Bytes(6, kernel)
                             .Bytes(7, scope)
                             .bytes());
  }
  for (const auto& [name, level] : status.domains) {
    out.PresentBytes(14, Message().Bytes(1, name).Number(2, level).bytes());
  }
  for (const LivePythonThread& thread : status.python_threads) {
    Message encoded;
    encoded.Number(1, thread.tid).Flag(2, thread.waits_for_gil);
    for (const auto& [function, line] : thread.frames) {
      encoded.PresentBytes(3,
                           Message().Bytes(1, function).Bytes(2, line).bytes());
    }
    out.PresentBytes(15, encoded.bytes());
  }
  return out.bytes();
}

}  // namespace gpuprof::format
