// The way from the program's threads into gpuprof, and back.
#ifndef GPUPROF_LIB_RECORD_SESSION_API_BOUNDARY_H_
#define GPUPROF_LIB_RECORD_SESSION_API_BOUNDARY_H_

#include <pthread.h>

#include <cerrno>
#include <cfenv>
#include <exception>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "gpuprof/gpuprof.h"
#include "record/preload/own_stack.h"
#include "record/recorder/own_calls.h"
#include "record/recorder/unsanitized.h"

namespace gpuprof::session {

gpuprof_status MakeStatus(gpuprof_code code, absl::string_view message);
absl::string_view MessageOf(const absl::Status& failure);
// Also prints a failure, once.
gpuprof_status ToC(const absl::Status& status);

template <typename Action>
gpuprof_status LeavingNoMark(Action& action) noexcept {
  const recorder::Unsanitized hidden;
  const recorder::OwnCalls unrecorded;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  // A program may trap floating-point exceptions, or look at their flags.
  std::fenv_t arithmetic = {};
  std::fegetenv(&arithmetic);
  std::fesetenv(FE_DFL_ENV);
  const absl::Cleanup restore = [&arithmetic, cancel_state, error = errno] {
    std::fesetenv(&arithmetic);
    pthread_setcancelstate(cancel_state, nullptr);
    errno = error;
  };
  try {
    return ToC(action());
  } catch (const std::exception& error) {
    return MakeStatus(GPUPROF_SYSTEM_ERROR, error.what());
  }
}

// Runs what the program asked for, and leaves no mark on its thread.
template <typename Action>
gpuprof_status ForProgram(Action action) noexcept {
  gpuprof_status status;
  CallOnOwnStack([&] { status = LeavingNoMark(action); });
  return status;
}

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_API_BOUNDARY_H_
