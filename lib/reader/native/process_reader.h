// Streams one process's trace into the event model.
#ifndef GPUPROF_LIB_READER_NATIVE_PROCESS_READER_H_
#define GPUPROF_LIB_READER_NATIVE_PROCESS_READER_H_

#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "reader/model/process_source.h"
#include "reader/native/catalog.h"

namespace gpuprof::reader::native {

// A chunk that cannot be read is counted in the summary, and costs only itself.
ProcessSummary ReadProcess(const Trace& trace, const Opening& opening,
                           const VisitorList& visitors);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_PROCESS_READER_H_
