// Decodes the tables that host and GPU chunks have for MPI, NCCL and totals.
#ifndef GPUPROF_LIB_READER_NATIVE_COMM_EVENT_TABLES_H_
#define GPUPROF_LIB_READER_NATIVE_COMM_EVENT_TABLES_H_

#include <vector>

#include "common/format/totals.h"
#include "reader/native/column_cursor.h"

namespace gpuprof::reader::native {

std::vector<format::CommEvent> DecodeExchanges(const proto::Exchanges& in,
                                               ColumnCursor& cursor);

std::vector<format::Total> DecodeTotals(const proto::Totals& in,
                                        ColumnCursor& cursor);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_COMM_EVENT_TABLES_H_
