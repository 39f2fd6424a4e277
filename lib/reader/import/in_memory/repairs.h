// Fixes defects that are common in other tools' traces, before an
// in_memory::Trace is dispatched.
//
// A scope is a named interval that nests on its thread, and a range is one that
// need not nest. A range therefore has no place in the tree of scopes.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_REPAIRS_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_REPAIRS_H_

#include <deque>

#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::in_memory {

// Where two scopes of a thread overlap without nesting, keeps the longer in the
// scope tree, and lets the shorter become a range. This happens with Python's
// `with` statement, whose scope outlasts the short call that began it.
void ResolveOverlaps(std::deque<Trace::HostEvent>& host);

// Removes records that are more than about half a year from the median start
// time, and counts them as invalid. In a file with Unix timestamps, one record
// with a time of zero would otherwise make the trace decades long.
void DropOutliers(Trace& trace);

// AMD's tracers leave out the work that was launched before recording began, so
// a GPU that is still busy with it looks idle. If a GPU's first work had to
// wait, this adds a record that its state until then is unknown.
void MarkUnrecordedBacklog(Trace& trace, const NameTable& names);

}  // namespace gpuprof::reader::in_memory

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_REPAIRS_H_
