// Delays fork() while another thread holds a lock that gpuprof cannot reset in
// the child: the dynamic loader's lock, or the guard of a function-local
// static. Every wait times out after 2 s, because it could deadlock if one of
// the two threads needs a lock that the other holds.
#ifndef GPUPROF_LIB_COMMON_OS_FORK_GUARD_H_
#define GPUPROF_LIB_COMMON_OS_FORK_GUARD_H_

namespace gpuprof::common {

// Call these as a pair around the code that holds such a lock. Pairs may nest.
void BlockForks();
void UnblockForks();

// The prepare, parent and child handlers for pthread_atfork.
void ForkGuardPrepare();
void ForkGuardParent();
void ForkGuardChild();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_FORK_GUARD_H_
