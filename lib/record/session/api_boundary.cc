// Converts an absl::Status into the gpuprof_status that the C API returns,
// whose message has a fixed maximum length. Failures are also printed on
// standard error.
#include "record/session/api_boundary.h"

#include "record/recorder/notice.h"

namespace gpuprof::session {

gpuprof_status MakeStatus(gpuprof_code code, absl::string_view message) {
  gpuprof_status status = {code, ""};
  constexpr size_t kRoom = sizeof(status.message) - 1;
  if (message.size() <= kRoom) {
    message.copy(status.message, kRoom);
    return status;
  }
  // Cut out the middle, because the cause is at the end of the message.
  constexpr absl::string_view kGap = " ... ";
  constexpr size_t kHalf = (kRoom - kGap.size()) / 2;
  message.copy(status.message, kHalf);
  kGap.copy(status.message + kHalf, kGap.size());
  message.copy(status.message + kHalf + kGap.size(), kHalf,
               message.size() - kHalf);
  return status;
}

absl::string_view MessageOf(const absl::Status& failure) {
  return failure.message().empty() ? "out of memory" : failure.message();
}

gpuprof_status ToApiStatus(const absl::Status& status) {
  if (status.ok()) return MakeStatus(GPUPROF_OK, "");
  const gpuprof_status result =
      MakeStatus(absl::IsInvalidArgument(status)      ? GPUPROF_BAD_OPTION
                 : absl::IsFailedPrecondition(status) ? GPUPROF_WRONG_STATE
                                                      : GPUPROF_SYSTEM_ERROR,
                 MessageOf(status));
  // Most programs ignore the status, and the user would not learn why there is
  // no trace.
  recorder::NoticeOnce(result.message);
  return result;
}

}  // namespace gpuprof::session
