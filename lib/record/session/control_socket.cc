// The server through which `gpuprof ctl` controls this process. A background
// thread listens on a Unix domain socket named after the process id, and
// answers one request per connection, only for clients of the same user.
#include "record/session/control_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <exception>
#include <memory>
#include <system_error>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/format/control.h"
#include "common/os/file_descriptor.h"
#include "record/recorder/internal_thread.h"
#include "record/recorder/notice.h"

namespace gpuprof::session {
namespace {

using common::FileDescriptor;

constexpr std::chrono::milliseconds kPollInterval(500);
constexpr int64_t kClientTimeoutNs = 2'000'000'000;
constexpr size_t kMaxRequestBytes = 16384;

constinit std::atomic<bool> listening = false;

absl::Status Bind(FileDescriptor& out) {
  FileDescriptor server(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const format::ControlAddress address(getpid());
  if (server.number() < 0 ||
      bind(server.number(), address.get(), address.size) != 0 ||
      listen(server.number(), SOMAXCONN) != 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen for gpuprof ctl: ",
                     std::generic_category().message(errno)));
  }
  out = std::move(server);
  return absl::OkStatus();
}

void ServeClient(const FileDescriptor& client, RequestHandler handler) {
  const std::optional<ucred> peer = format::PeerOf(client.number());
  if (!peer || peer->uid != geteuid()) return;
  format::SetTimeouts(client.number(), kClientTimeoutNs);
  std::string request;
  if (format::ReceiveAll(client.number(), kMaxRequestBytes, request) != 0) {
    return;
  }
  // Skip the request if the client has hung up: it timed out, and has told its
  // user that nothing happened.
  pollfd state = {client.number(), 0, 0};
  if (poll(&state, 1, 0) != 0) return;
  const std::string reply = handler(request);
  if (client.is_valid()) format::SendAll(client.number(), reply);
}

// Waits up to kPollInterval for a client and serves it. Returns false on an
// error, after which the caller should sleep before retrying. Waits in poll(),
// because a blocked accept() would reserve a descriptor number that the program
// may expect to get.
bool ServeOnce(FileDescriptor& server, RequestHandler handler) {
  // The program may have closed the socket's descriptor.
  if (!server.is_valid() && !Bind(server).ok()) return false;
  pollfd request = {server.number(), POLLIN, 0};
  if (poll(&request, 1, kPollInterval.count()) == 0 || !server.is_valid()) {
    return true;
  }
  const FileDescriptor client(
      accept4(server.number(), nullptr, nullptr, SOCK_CLOEXEC));
  if (client.number() < 0) return false;
  ServeClient(client, handler);
  return true;
}

void ServeUntilExit(FileDescriptor& server, RequestHandler handler) {
  while (true) {
    try {
      if (recorder::OnlyInternalThreadsRemain()) return;
      if (ServeOnce(server, handler)) continue;
    } catch (const std::exception&) {
      recorder::NoticeOnce("cannot answer gpuprof ctl: out of memory");
    }
    std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace

absl::Status Listen(RequestHandler handler) {
  if (listening) return absl::OkStatus();
  auto server = std::make_shared<FileDescriptor>();
  absl::Status status = Bind(*server);
  if (!status.ok()) return status;
  const recorder::InternalThread thread(
      "ctl", [server, handler] { ServeUntilExit(*server, handler); });
  listening = true;
  return absl::OkStatus();
}

void ResetListenerAfterFork() { listening = false; }

}  // namespace gpuprof::session
