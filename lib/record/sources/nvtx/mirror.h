// Repeats the program's own events through NVTX, for another tool to record.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_

namespace gpuprof::nvtx {

void StartMirror();

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_
