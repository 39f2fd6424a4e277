// Sends a request to a running process over its control socket, an abstract
// Unix socket that proto/control.proto describes, and parses the reply. Each
// failure becomes a message that names the likely cause.
#include "tools/ctl/client.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "common/format/control.h"
#include "common/os/file_descriptor.h"
#include "common/trace_files/placeholders.h"
#include "reader/native/scan.h"

namespace gpuprof::ctl {
namespace {

constexpr size_t kMaxReplyBytes = size_t{1} << 30;

absl::Status TargetError(const Target& target, absl::string_view what) {
  return absl::UnavailableError(absl::StrCat("process ", target.pid, what));
}

// Turns the errno of a socket call into a message that names the likely cause.
absl::Status SocketError(const Target& target, int error) {
  if (kill(target.pid, 0) != 0 && errno == ESRCH) {
    return TargetError(target, " does not exist");
  }
  if (error == ECONNREFUSED) {
    return TargetError(
        target,
        " is not listening; it must link gpuprof, and run with "
        "GPUPROF_CONTROL=on in the same container as this command. Under "
        "gpuprof run --control, give the PID of the program, not of gpuprof");
  }
  if (error == EAGAIN) {
    return TargetError(target,
                       " did not answer in time; it may be suspended, or "
                       "waiting for its disk");
  }
  return TargetError(target,
                     absl::StrCat(" did not answer: ",
                                  std::generic_category().message(error)));
}

}  // namespace

absl::StatusOr<proto::Reply> SendRequest(const Target& target,
                                         const std::string& request) {
  const common::FileDescriptor server(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (server.number() < 0) return SocketError(target, errno);
  format::SetTimeouts(server.number(), target.timeout_ns);
  const format::ControlAddress address(target.pid);
  if (connect(server.number(), address.get(), address.size) != 0) {
    return SocketError(target, errno);
  }
  // Any process can bind an abstract socket name, so check who is listening.
  const std::optional<ucred> peer = format::PeerOf(server.number());
  if (!peer || peer->pid != target.pid) {
    return TargetError(target,
                       " does not own its control socket; another process has "
                       "bound that name");
  }
  std::string bytes;
  int error = format::SendAll(server.number(), request);
  if (error == 0) {
    error = format::ReceiveAll(server.number(), kMaxReplyBytes, bytes);
  }
  if (bytes.empty() && error != EAGAIN) {
    // `peer->uid` is the process's user at the time when it called listen(),
    // and the process may have changed user since. So the uid only explains a
    // failure, and is not checked beforehand.
    return TargetError(
        target, peer->uid != geteuid()
                    ? " belongs to another user, and answers only that user"
                    : " closed the connection; it may have exited, or changed "
                      "its user");
  }
  proto::Reply reply;
  if (error == 0 && !(reply.ParseFromString(bytes) && reply.has_process())) {
    error = EPROTO;
  }
  if (error != 0) return SocketError(target, error);
  if (reply.error().empty()) return reply;
  return TargetError(target, absl::StrCat(": ", reply.error()));
}

absl::StatusOr<proto::Reply> RequestSnapshot(const Target& target,
                                             const std::string& output) {
  auto reply = SendRequest(
      target,
      "snapshot " + (output.empty() ? "" : common::AbsoluteName(output)));
  if (!reply.ok()) return reply;
  const absl::Status readable =
      reader::native::ScanFile({reply->path(), reply->path()}).status();
  if (readable.ok()) return reply;
  return TargetError(target, absl::StrCat(" wrote ", reply->path(),
                                          ", but it cannot be read from here: ",
                                          readable.message()));
}

}  // namespace gpuprof::ctl
