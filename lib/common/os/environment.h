// All of gpuprof reads environment variables through these functions. getenv
// can crash while another thread calls setenv, and the profiled program does
// not know that gpuprof runs threads in it. So gpuprof's threads read a copy of
// the environment, an EnvSnapshot.
#ifndef GPUPROF_LIB_COMMON_OS_ENVIRONMENT_H_
#define GPUPROF_LIB_COMMON_OS_ENVIRONMENT_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::common {

inline constexpr absl::string_view kEnvPrefix = "GPUPROF_";

// Returns null if the variable is not set. Like secure_getenv, it finds no
// variables in a privileged (for example setuid) program.
const char* GetEnv(const char* name);

inline absl::string_view GetEnvOrEmpty(const char* name) {
  return absl::NullSafeStringView(GetEnv(name));
}

// Returns the names of all GPUPROF_* variables that are set.
std::vector<std::string> GpuprofEnvNames();

// A copy of the environment. Not thread-safe: the caller must hold the same
// lock for Refresh and for every read by a thread that uses the snapshot.
class EnvSnapshot {
 public:
  // Copies the environment as the calling thread sees it.
  void Refresh();
  // Makes the functions above read this snapshot on the calling thread, for the
  // rest of the thread's life.
  void UseOnThisThread() const;

 private:
  std::vector<std::string> entries_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_ENVIRONMENT_H_
