// Writing that cannot kill the host program.
#ifndef GPUPROF_LIB_RECORDER_QUIET_WRITE_H_
#define GPUPROF_LIB_RECORDER_QUIET_WRITE_H_

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

// Writes all of `bytes`, without raising SIGPIPE or SIGXFSZ. Returns zero or
// the errno.
int WriteWithoutSignals(int fd, absl::string_view bytes);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_QUIET_WRITE_H_
