// The library's messages on standard error.
#ifndef GPUPROF_LIB_RECORD_RECORDER_NOTICE_H_
#define GPUPROF_LIB_RECORD_RECORDER_NOTICE_H_

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

// Messages go to the standard error of this moment, for as long as it stays so.
void SetUpNotices(bool quiet);

void Notice(absl::string_view message) noexcept;

// Prints `message` unless this process has printed it before, so that a loop of
// start() and stop() does not fill the log.
void NoticeOnce(absl::string_view message) noexcept;

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_NOTICE_H_
