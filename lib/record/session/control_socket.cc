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
#include "common/os/file_descriptor.h"
#include "common/format/control.h"
#include "record/recorder/notice.h"
#include "record/recorder/own_thread.h"

namespace gpuprof::session {
namespace {

using common::FileDescriptor;

constexpr std::chrono::milliseconds kLookAround(500);
constexpr int64_t kClientTimeoutNs = 2'000'000'000;
constexpr size_t kMaxRequestBytes = 16384;

constinit std::atomic<bool> listening = false;

absl::Status Bind(FileDescriptor& out) {
  FileDescriptor made(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const format::ControlAddress address(getpid());
  if (made.number() < 0 ||
      bind(made.number(), address.get(), address.size) != 0 ||
      listen(made.number(), SOMAXCONN) != 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen for gpuprof ctl: ",
                     std::generic_category().message(errno)));
  }
  out = std::move(made);
  return absl::OkStatus();
}

void Answer(const FileDescriptor& client, RequestHandler handler) {
  const std::optional<ucred> peer = format::PeerOf(client.number());
  if (!peer || peer->uid != geteuid()) return;
  format::SetTimeouts(client.number(), kClientTimeoutNs);
  std::string request;
  if (format::ReceiveAll(client.number(), kMaxRequestBytes, request) != 0) {
    return;
  }
  // A client that gave up has told its user that nothing happened.
  pollfd state = {client.number(), 0, 0};
  if (poll(&state, 1, 0) != 0) return;
  const std::string reply = handler(request);
  if (client.intact()) format::SendAll(client.number(), reply);
}

// Returns false if there is nothing to wait on. It waits in poll(), because a
// waiting accept() would reserve a descriptor number that the program may want.
bool ServeOnce(FileDescriptor& server, RequestHandler handler) {
  if (!server.intact() && !Bind(server).ok()) return false;
  pollfd wanted = {server.number(), POLLIN, 0};
  if (poll(&wanted, 1, kLookAround.count()) == 0 || !server.intact()) {
    return true;
  }
  const FileDescriptor client(
      accept4(server.number(), nullptr, nullptr, SOCK_CLOEXEC));
  if (client.number() < 0) return false;
  Answer(client, handler);
  return true;
}

void AnswerRequests(FileDescriptor& server, RequestHandler handler) {
  while (true) {
    try {
      if (recorder::OnlyOwnThreadsRemain()) return;
      if (ServeOnce(server, handler)) continue;
    } catch (const std::exception&) {
      recorder::NoticeOnce("cannot answer gpuprof ctl: out of memory");
    }
    std::this_thread::sleep_for(kLookAround);
  }
}

}  // namespace

absl::Status Listen(RequestHandler handler) {
  if (listening) return absl::OkStatus();
  auto server = std::make_shared<FileDescriptor>();
  absl::Status status = Bind(*server);
  if (!status.ok()) return status;
  const recorder::OwnThread thread(
      "ctl", [server, handler] { AnswerRequests(*server, handler); });
  listening = true;
  return absl::OkStatus();
}

void ForgetListenerAfterFork() { listening = false; }

}  // namespace gpuprof::session
