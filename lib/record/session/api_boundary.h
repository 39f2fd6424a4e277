// Wraps the calls from the program's threads into gpuprof, so that they throw
// nothing, leave the thread's state unchanged and return a C status.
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
#include "record/recorder/ignore_os_calls.h"
#include "record/recorder/ignore_sanitizers.h"

namespace gpuprof::session {

// Shortens `message` in the middle if it does not fit.
gpuprof_status MakeStatus(gpuprof_code code, absl::string_view message);

// Returns the message of `failure`. An empty message means "out of memory",
// since creating a message could itself fail then.
absl::string_view MessageOf(const absl::Status& failure);
// Converts `status` for the C API. Also prints a failure on standard error,
// once per distinct message.
gpuprof_status ToApiStatus(const absl::Status& status);

// Runs `action` with thread cancellation disabled, hidden from sanitizers and
// from the tracing of libc calls. Preserves errno and the floating-point
// environment.
template <typename Action>
gpuprof_status RunIsolated(Action& action) noexcept {
  const recorder::ScopedIgnoreSanitizers hidden;
  const recorder::ScopedIgnoreOsCalls unrecorded;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  // A program may trap floating-point exceptions, or look at their flags.
  std::fenv_t fenv = {};
  std::fegetenv(&fenv);
  std::fesetenv(FE_DFL_ENV);
  const absl::Cleanup restore = [&fenv, cancel_state, error = errno] {
    std::fesetenv(&fenv);
    pthread_setcancelstate(cancel_state, nullptr);
    errno = error;
  };
  try {
    return ToApiStatus(action());
  } catch (const std::exception& error) {
    return MakeStatus(GPUPROF_SYSTEM_ERROR, error.what());
  }
}

// Runs `action`, which returns an absl::Status, like RunIsolated but on a
// separate stack, because the caller may be a fiber with little stack left.
template <typename Action>
gpuprof_status RunApiCall(Action action) noexcept {
  gpuprof_status status;
  CallOnOwnStack([&] { status = RunIsolated(action); });
  return status;
}

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_API_BOUNDARY_H_
