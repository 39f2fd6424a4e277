// Joins traces that are consecutive recording windows of one process, such as
// the files that PyTorch's profiler writes with schedule(repeat=N).
//
// A window is one period in which the profiler was on. A step is one iteration
// of the program's main loop. A ProcessSource is a process whose events can
// then be dispatched to visitors (reader/model/process_source.h).
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_WINDOWS_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_WINDOWS_H_

#include <memory>
#include <vector>

#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::in_memory {

// Returns one source for each process. Two traces are windows of one process if
// they have the same rank, pid, host and Trace::base_ns, do not overlap in
// time, and have increasing step numbers. Any other trace is a process of its
// own.
std::vector<ProcessSource> JoinWindows(
    std::vector<std::unique_ptr<Trace>> traces, const OpenContext& context);

}  // namespace gpuprof::reader::in_memory

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_WINDOWS_H_
