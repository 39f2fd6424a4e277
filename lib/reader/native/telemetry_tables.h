// Decodes a GPU chunk's telemetry.
#ifndef GPUPROF_LIB_READER_NATIVE_TELEMETRY_TABLES_H_
#define GPUPROF_LIB_READER_NATIVE_TELEMETRY_TABLES_H_

#include "reader/native/column_cursor.h"
#include "reader/native/record_tables.h"

namespace gpuprof::reader::native {

void DecodeTelemetry(const proto::GpuEvents& in, ColumnCursor& at,
                     GpuEvents& out);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_TELEMETRY_TABLES_H_
