// Measures which CPUs this process's main thread may use, and how long it waits
// for one. `gpuprof advise` uses both to find ranks that share a core.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_CPU_BINDING_H_
#define GPUPROF_LIB_COMMON_IDENTITY_CPU_BINDING_H_

#include "common/format/records.h"

namespace gpuprof::common {

// Starts measuring the wait for a CPU from now. Thread-safe.
void RestartCpuWait();

// Returns the current affinity mask, and the wait since RestartCpuWait().
format::CpuBinding ReadCpuBinding();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_CPU_BINDING_H_
