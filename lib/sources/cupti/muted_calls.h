// Calls that frameworks make all the time and that tell nothing.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_MUTED_CALLS_H_
#define GPUPROF_LIB_SOURCES_CUPTI_MUTED_CALLS_H_

#include <cupti_activity.h>

#include "sources/cupti/call_ids.h"

namespace gpuprof::cupti {

inline constexpr CUpti_CallbackId kMutedRuntimeCalls[] = {
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,
};

inline constexpr CUpti_CallbackId kMutedDriverCalls[] = {
    CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
    CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
    CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute,
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_SOURCES_CUPTI_MUTED_CALLS_H_
