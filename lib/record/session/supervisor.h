// The supervisor thread, which starts and stops recording when no thread of the
// program can: at a scheduled time, and on behalf of a signal handler, _exit or
// exec.
#ifndef GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_
#define GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_

#include <cstdint>
#include <initializer_list>

namespace gpuprof::session {

// Whether the program links libgpuprof_mpi.so in such a way that the library
// sees its calls of sigaction, _exit and exec. False until DetectInterception
// has run. DetectInterception takes the dynamic loader's lock, so call it at
// load time.
inline constinit bool endings_are_intercepted = false;
void DetectInterception();

// Starts the thread, unless it is already running. With `watch_exit`, also has
// libgpuprof_preload.so or libgpuprof_mpi.so save the trace before a fatal
// signal, _exit or exec. Not thread-safe.
void StartSupervisor(bool watch_exit);
// Makes the supervisor call Session::UpdateRecording at `time_ns`, instead of
// at any time set before. Schedule::kNever cancels the call.
void WakeSupervisorAt(int64_t time_ns);

// Installs a handler that saves the trace and then lets the signal end the
// process. Skips the signals that the program handles or ignores, and does
// nothing if StartSupervisor has already had the preloaded library catch all
// fatal signals. Not thread-safe.
void SaveOnSignals(std::initializer_list<int> numbers);

// Call in a forked child, which has no supervisor thread.
void ResetSupervisorAfterFork();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_
