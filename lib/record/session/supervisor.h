// The supervisor thread, which starts and stops recording when no thread of the
// program can: at a scheduled time, and on behalf of a signal handler, _exit or
// exec.
#ifndef GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_
#define GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_

#include <cstdint>

namespace gpuprof::session {

// Starts the thread, unless it is already running. With `watch_exit`, which is
// set under `gpuprof run`, also has libgpuprof_preload.so save the trace before
// a fatal signal, _exit or exec. Not thread-safe.
void StartSupervisor(bool watch_exit);
// Makes the supervisor call Session::UpdateRecording at `time_ns`, instead of
// at any time set before. Schedule::kNever cancels the call.
void WakeSupervisorAt(int64_t time_ns);

// Installs a SIGTERM handler that saves the trace and then lets the signal end
// the process. Does nothing if the program handles or ignores SIGTERM.
void SaveOnSigterm();

// Call in a forked child, which has no supervisor thread.
void ResetSupervisorAfterFork();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_
