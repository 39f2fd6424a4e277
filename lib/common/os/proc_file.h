#ifndef GPUPROF_LIB_COMMON_OS_PROC_FILE_H_
#define GPUPROF_LIB_COMMON_OS_PROC_FILE_H_

#include <string>

namespace gpuprof::common {

// Empty if it cannot be read. Unlike a stream, it leaves no descriptor to a
// child.
std::string ReadProcFile(const std::string& path);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_PROC_FILE_H_
