// Mends what real files get wrong, before a trace is told.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_REPAIRS_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_REPAIRS_H_

#include <deque>

#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::loaded {

// A scope that Python's `with` begins outlasts the short call that began it. Of
// two that do not nest, the shorter becomes a range, so that the tree keeps the
// one that matters.
void LetTheLongerNest(std::deque<Trace::HostEvent>& host);

// A record that got no time, in a file whose times count from 1970, would make
// the trace decades long.
void DropStrays(Trace& trace);

}  // namespace gpuprof::reader::loaded

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_REPAIRS_H_
