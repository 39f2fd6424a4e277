// Decodes the telemetry in a record chunk: the physical GPUs, and periodic
// samples of metrics such as utilization and power.
//
// A record chunk is a self-contained block of a trace. It has one Telemetry
// message for each GPU and one for the host. Such a message lists the times of
// its samples, and has one series of values for each metric.
#ifndef GPUPROF_LIB_READER_NATIVE_TELEMETRY_TABLES_H_
#define GPUPROF_LIB_READER_NATIVE_TELEMETRY_TABLES_H_

#include "reader/native/column_cursor.h"
#include "reader/native/record_tables.h"

namespace gpuprof::reader::native {

// Fills `out.gpus` and `out.samples`. Reports invalid data through `cursor`.
void DecodeTelemetry(const proto::GpuEvents& in, ColumnCursor& cursor,
                     ChunkRecords& out);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_TELEMETRY_TABLES_H_
