// The numbers of CUDA's calls. In CUDA 12.1 their headers have no guards.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_IDS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_IDS_H_

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_IDS_H_
