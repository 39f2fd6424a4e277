// Forwards gpuprof's own scopes, ranges, marks and counters to NVTX, so that
// another NVTX tool, such as Nsight Systems, can record them.
//
// A scope is a nested block on one thread, and becomes a push/pop range. A
// range need not nest, and becomes a start/end range. Marks (named instants),
// values of the program's counters, and steps (iterations of its main loop)
// become NVTX marks.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_

namespace gpuprof::nvtx {

// Installs a recorder::Watcher, which sees each event on the thread that
// records it. SetUpNvtx calls this once, when the library is loaded, if
// NVTX_INJECTION64_PATH names another tool.
void StartMirror();

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_MIRROR_H_
