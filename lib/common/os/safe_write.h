// Writing that cannot kill the host program.
#ifndef GPUPROF_LIB_COMMON_OS_SAFE_WRITE_H_
#define GPUPROF_LIB_COMMON_OS_SAFE_WRITE_H_

#include "absl/strings/string_view.h"

namespace gpuprof::common {

// Writes all of `bytes`, without raising SIGPIPE or SIGXFSZ. Returns zero or
// the errno.
int WriteWithoutSignals(int fd, absl::string_view bytes);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_SAFE_WRITE_H_
