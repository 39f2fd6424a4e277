// Reads files in /proc from inside the profiled program.
#ifndef GPUPROF_LIB_COMMON_OS_PROC_FILE_H_
#define GPUPROF_LIB_COMMON_OS_PROC_FILE_H_

#include <string>

namespace gpuprof::common {

// Returns the whole file, or "" if it cannot be read. Unlike std::ifstream, it
// does not leak the descriptor to a child that is forked meanwhile.
std::string ReadProcFile(const std::string& path);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_PROC_FILE_H_
