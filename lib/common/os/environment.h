// The one way to read the environment. getenv can crash while another thread
// calls setenv, and a program does not know that it has threads of gpuprof's.
// So those read a copy.
#ifndef GPUPROF_LIB_COMMON_OS_ENVIRONMENT_H_
#define GPUPROF_LIB_COMMON_OS_ENVIRONMENT_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::common {

inline constexpr absl::string_view kOwnVariablePrefix = "GPUPROF_";

// Null if it is not set. A privileged program has none.
const char* FindVariable(const char* name);

inline absl::string_view TextOfVariable(const char* name) {
  return absl::NullSafeStringView(FindVariable(name));
}

// Those that are set, and have gpuprof's prefix.
std::vector<std::string> NamesOfOwnVariables();

// One lock must guard Renew, and all reading by the threads that use it.
class CopyOfVariables {
 public:
  void Renew();
  // For the rest of the thread's life.
  void UseOnThisThread() const;

 private:
  std::vector<std::string> entries_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_ENVIRONMENT_H_
