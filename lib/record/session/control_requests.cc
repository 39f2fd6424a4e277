// Executes a request from `gpuprof ctl` (status, start, stop, domains or
// snapshot) in this process, and encodes the reply: an error, or the state of
// the recording.
#include "record/session/control_requests.h"

#include "absl/strings/strip.h"
#include "record/session/session.h"
#include "record/sources/sources.h"

namespace gpuprof::session {

std::string HandleControlRequest(absl::string_view request) {
  UseEnvironmentCopy();
  absl::StatusOr<std::string> snapshot = std::string();
  absl::Status status;
  if (request == "start") {
    status = WithSession(&Session::StartNow);
  } else if (request == "stop") {
    status = WithSession(&Session::StopNow);
  } else if (absl::ConsumePrefix(&request, "snapshot ")) {
    snapshot = SaveSnapshot(request, "gpuprof ctl asked for it");
    status = snapshot.status();
  } else if (absl::ConsumePrefix(&request, "domains ")) {
    status = WithSession([request](Session& session) {
      return session.AddDomainRules(request);
    });
  } else if (request != "status") {
    status = absl::UnimplementedError(
        "this process's gpuprof library does not know the request");
  }
  if (!status.ok()) return format::EncodeReply(MessageOf(status), {});
  format::LiveStatus live = WithSession(
      [](Session& session) { return session.controller().Describe(); });
  if (request == "status") sources::DescribePythonThreads(live);
  if (!snapshot->empty()) live.path = *snapshot;
  return format::EncodeReply("", live);
}

}  // namespace gpuprof::session
