// Prints the messages of libgpuprof.so on standard error, as "gpuprof:
// MESSAGE". All functions are thread-safe.
#ifndef GPUPROF_LIB_RECORD_RECORDER_NOTICE_H_
#define GPUPROF_LIB_RECORD_RECORDER_NOTICE_H_

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

// Sets whether messages are suppressed, and remembers which file standard error
// is now. Messages are printed only while descriptor 2 still refers to that
// file.
void SetUpNotices(bool quiet);

// Prints `message`. Blocks for at most a second if standard error is stuck.
void Notice(absl::string_view message) noexcept;

// Prints `message` unless this process has printed it before, so that a loop of
// start() and stop() does not fill the log.
void NoticeOnce(absl::string_view message) noexcept;

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_NOTICE_H_
