// Makes fork wait while another thread holds a lock that is not gpuprof's to
// reset in the child: the loader's, or the guard of a local static. All waits
// end after 2 s, since one thread may need a lock of the other's.
#ifndef GPUPROF_LIB_COMMON_OS_FORK_GUARD_H_
#define GPUPROF_LIB_COMMON_OS_FORK_GUARD_H_

namespace gpuprof::common {

// They come in pairs, which may nest.
void HoldOffForks();
void AllowForks();

// For pthread_atfork.
void CloseGateBeforeFork();
void OpenGateInParent();
void OpenGateInChild();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_FORK_GUARD_H_
