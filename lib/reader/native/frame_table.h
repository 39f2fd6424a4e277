// Turns a chunk's addresses into functions and lines.
#ifndef GPUPROF_LIB_READER_NATIVE_FRAME_TABLE_H_
#define GPUPROF_LIB_READER_NATIVE_FRAME_TABLE_H_

#include "reader/native/column_cursor.h"
#include "reader/native/record_tables.h"

namespace gpuprof::reader::native {

// For all of `events` that name a row of `in`.
void ResolveFrames(const proto::Frames& in, ColumnCursor& at, NameTable& names,
                   GpuEvents& events);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_FRAME_TABLE_H_
