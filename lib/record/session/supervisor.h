// The thread that starts and stops recording where no thread of the program
// can: at a set time, and for a signal handler, _exit or exec.
#ifndef GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_
#define GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_

#include <cstdint>

namespace gpuprof::session {

// Does nothing the second time. One caller at a time.
void StartSupervisor(bool watch_for_the_end);
// It then calls Session::Follow.
void WakeSupervisorAt(int64_t time_ns);

// Does nothing if the program handles or ignores that signal.
void SaveOnSigterm();
void ForgetSupervisorAfterFork();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SUPERVISOR_H_
