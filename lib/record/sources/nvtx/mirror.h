// Forwards gpuprof's own scopes, ranges, marks and counters to NVTX, so that
// another NVTX tool, such as Nsight Systems, can record them.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_

namespace gpuprof::nvtx {

// Call this once, when the library is loaded.
void StartMirror();

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_
