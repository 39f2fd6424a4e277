// Symbolizes the call stacks in a record chunk: turns the addresses in its
// Frames table into function names and source lines.
//
// A record chunk is a self-contained block of a trace, with GPU activity, API
// calls and samples. Each row of its Frames table is one frame and names its
// caller, an earlier row. DecodeRecords calls this after decoding the records.
#ifndef GPUPROF_LIB_READER_NATIVE_FRAME_TABLE_H_
#define GPUPROF_LIB_READER_NATIVE_FRAME_TABLE_H_

#include "reader/native/column_cursor.h"
#include "reader/native/record_tables.h"

namespace gpuprof::reader::native {

// Resolves the `frame` of each record in `records`, which on entry is a row of
// `in`. A stack sample gets its whole symbolized stack, an API call the line of
// the user's code that made it, and a page fault its function and line.
void ResolveFrames(const proto::Frames& in, ColumnCursor& cursor,
                   NameTable& names, ChunkRecords& records);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_FRAME_TABLE_H_
