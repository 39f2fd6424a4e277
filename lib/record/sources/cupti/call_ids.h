// Includes CUPTI's callback ids for the driver and runtime APIs. Use this
// wrapper, because in CUDA 12.1 the two headers have no include guards.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_IDS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_IDS_H_

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_IDS_H_
