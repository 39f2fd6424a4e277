#include "tools/ctl/client.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "common/os/file_descriptor.h"
#include "common/trace_files/placeholders.h"
#include "common/format/control.h"
#include "reader/native/scan.h"

namespace gpuprof::ctl {
namespace {

constexpr size_t kMaxReplyBytes = size_t{1} << 30;

absl::Status Problem(const Target& target, absl::string_view what) {
  return absl::UnavailableError(absl::StrCat("process ", target.pid, what));
}

absl::Status Explain(const Target& target, int error) {
  if (kill(target.pid, 0) != 0 && errno == ESRCH) {
    return Problem(target, " does not exist");
  }
  if (error == ECONNREFUSED) {
    return Problem(
        target,
        " is not listening; it must link gpuprof, and run with "
        "GPUPROF_CONTROL=on in the same container as this command. Under "
        "gpuprof run --control, give the number of the program itself");
  }
  if (error == EAGAIN) {
    return Problem(target,
                   " did not answer in time; it may be suspended, or waiting "
                   "for its disk");
  }
  return Problem(target, absl::StrCat(" did not answer: ",
                                      std::generic_category().message(error)));
}

}  // namespace

absl::StatusOr<proto::Reply> Ask(const Target& target,
                                 const std::string& request) {
  const common::FileDescriptor server(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (server.number() < 0) return Explain(target, errno);
  format::SetTimeouts(server.number(), target.timeout_ns);
  const format::ControlAddress address(target.pid);
  if (connect(server.number(), address.get(), address.size) != 0) {
    return Explain(target, errno);
  }
  // Anybody can take an abstract name.
  const std::optional<ucred> peer = format::PeerOf(server.number());
  if (!peer || peer->pid != target.pid) {
    return Problem(target, " is not the one that holds its socket");
  }
  std::string bytes;
  int error = format::SendAll(server.number(), request);
  if (error == 0) {
    error = format::ReceiveAll(server.number(), kMaxReplyBytes, bytes);
  }
  if (bytes.empty() && error != EAGAIN) {
    // It was asked all the same, since it may have changed its user by now.
    return Problem(target,
                   peer->uid != geteuid()
                       ? " belongs to another user, and answers only that one"
                       : " hung up; it may have exited, or changed its user");
  }
  proto::Reply reply;
  if (error == 0 && !(reply.ParseFromString(bytes) && reply.has_process())) {
    error = EPROTO;
  }
  if (error != 0) return Explain(target, error);
  if (reply.error().empty()) return reply;
  return Problem(target, absl::StrCat(": ", reply.error()));
}

absl::StatusOr<proto::Reply> AskForSnapshot(const Target& target,
                                            const std::string& output) {
  absl::StatusOr<proto::Reply> reply = Ask(
      target, "snapshot " + (output.empty() ? "" : common::AbsoluteName(output)));
  if (!reply.ok()) return reply;
  const absl::Status readable =
      reader::native::ScanFile({reply->path(), reply->path()}).status();
  if (readable.ok()) return reply;
  return Problem(target, absl::StrCat(" wrote ", reply->path(),
                                      ", but it cannot be read from here: ",
                                      readable.message()));
}

}  // namespace gpuprof::ctl
