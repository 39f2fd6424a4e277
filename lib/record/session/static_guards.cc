// A child that is forked while another thread initialises a local static would
// wait for that thread for ever. The linker sends this library's calls of the
// C++ runtime's guard functions here.
#include <cstdint>

#include "common/os/fork_guard.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

int __real___cxa_guard_acquire(int64_t* guard);
void __real___cxa_guard_release(int64_t* guard);
void __real___cxa_guard_abort(int64_t* guard);

int __wrap___cxa_guard_acquire(int64_t* guard) {
  gpuprof::common::HoldOffForks();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) gpuprof::common::AllowForks();
  return must_initialise;
}

void __wrap___cxa_guard_release(int64_t* guard) {
  __real___cxa_guard_release(guard);
  gpuprof::common::AllowForks();
}

void __wrap___cxa_guard_abort(int64_t* guard) {
  __real___cxa_guard_abort(guard);
  gpuprof::common::AllowForks();
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
