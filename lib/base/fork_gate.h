// Makes fork wait while another thread holds a lock that is not gpuprof's to
// reset in the child: the loader's, or the guard of a local static. All waits
// end after 2 s, since one thread may need a lock of the other's.
#ifndef GPUPROF_LIB_BASE_FORK_GATE_H_
#define GPUPROF_LIB_BASE_FORK_GATE_H_

namespace gpuprof::base {

// They come in pairs, which may nest.
void HoldOffForks();
void AllowForks();

// For pthread_atfork.
void CloseGateBeforeFork();
void OpenGateInParent();
void OpenGateInChild();

}  // namespace gpuprof::base

#endif  // GPUPROF_LIB_BASE_FORK_GATE_H_
