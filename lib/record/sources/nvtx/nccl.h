// Decodes the payloads of NCCL's NVTX ranges, and records the collectives,
// sends and receives in them as CommEvents. Payloads of other domains are
// ignored. injection.cc and payloads.cc call these functions.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_NCCL_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_NCCL_H_

#include <nvtx3/nvToolsExt.h>

#include <cstddef>

namespace gpuprof::nvtx {

// Decodes the payloads attached to a push's attributes. Call this after the
// push.
void DecodeNcclPush(nvtxDomainHandle_t domain,
                    const nvtxEventAttributes_t& attributes);

// `payloads` points to `count` nvtxPayloadData_t. Call this while their range
// is open: after its push and before its pop.
void DecodeNcclPayloads(nvtxDomainHandle_t domain, const void* payloads,
                        size_t count);

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_NCCL_H_
