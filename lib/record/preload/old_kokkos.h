// Lets Kokkos before version 3.7 find gpuprof. Part of libgpuprof_preload.so.
//
// Those versions read only KOKKOS_PROFILE_LIBRARY. `gpuprof run` cannot set
// that variable, because later versions print a warning if it is set.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_OLD_KOKKOS_H_
#define GPUPROF_LIB_RECORD_PRELOAD_OLD_KOKKOS_H_

#include <stdbool.h>

// Whether `name`, the argument of a call of getenv, shows that the caller is
// such an old Kokkos, looking for its tool.
bool IsOldKokkosLookingForTool(const char* name);

#endif  // GPUPROF_LIB_RECORD_PRELOAD_OLD_KOKKOS_H_
