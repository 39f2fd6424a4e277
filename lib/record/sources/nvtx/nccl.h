// Turns the payloads of NCCL's NVTX ranges into exchanges.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_NCCL_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_NCCL_H_

#include <nvtx3/nvToolsExt.h>

#include <cstddef>

namespace gpuprof::nvtx {

// Call it once the range is pushed.
void NotePayloadOfPush(nvtxDomainHandle_t domain,
                       const nvtxEventAttributes_t& attributes);

// `data` points to `count` of nvtxPayloadData_t. Call it before the pop.
void NotePayloadOfPop(nvtxDomainHandle_t domain, const void* data,
                      size_t count);

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_NCCL_H_
