// Joins traces that are successive windows of one process.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_WINDOWS_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_WINDOWS_H_

#include <memory>
#include <vector>

#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::loaded {

// Windows have one process id and rank, follow each other in time, and number
// their steps on. Any other trace stays a process of its own.
std::vector<ProcessSource> SourcesOf(std::vector<std::unique_ptr<Trace>> traces,
                                     const Opening& opening);

}  // namespace gpuprof::reader::loaded

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_WINDOWS_H_
