// A write() that cannot kill the profiled program with a signal.
#ifndef GPUPROF_LIB_COMMON_OS_SAFE_WRITE_H_
#define GPUPROF_LIB_COMMON_OS_SAFE_WRITE_H_

#include "absl/strings/string_view.h"

namespace gpuprof::common {

// Writes all of `bytes` and suppresses SIGPIPE and SIGXFSZ. Returns zero on
// success, and otherwise the errno value.
int WriteWithoutSignals(int fd, absl::string_view bytes);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_SAFE_WRITE_H_
