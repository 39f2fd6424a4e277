// Streams one process's .gpuprof trace into the event model. This is the entry
// point of the native reader, for a Trace that catalog.h has found.
//
// A trace is a series of chunks, compressed blocks that can each be decoded on
// their own. A host chunk holds the threads' events, such as scopes, and a
// record chunk holds GPU activity, API calls and samples. A window is a period
// of recording, from a start() to its stop().
#ifndef GPUPROF_LIB_READER_NATIVE_PROCESS_READER_H_
#define GPUPROF_LIB_READER_NATIVE_PROCESS_READER_H_

#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "reader/model/process_source.h"
#include "reader/native/catalog.h"

namespace gpuprof::reader::native {

// Dispatches all events of `trace` to `visitors`, except EndProcess. An
// unreadable chunk is skipped and counted in the returned summary; the other
// chunks are still read.
ProcessSummary ReadProcess(const Trace& trace, const OpenContext& context,
                           const VisitorList& visitors);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_PROCESS_READER_H_
