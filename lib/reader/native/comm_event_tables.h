// Decodes the two tables that occur in both host chunks and record chunks: MPI
// and NCCL operations, and totals. Invalid data is reported through `cursor`.
//
// A chunk is a self-contained block of a trace. A host chunk holds the threads'
// events, such as scopes, and a record chunk holds GPU activity, API calls and
// samples.
#ifndef GPUPROF_LIB_READER_NATIVE_COMM_EVENT_TABLES_H_
#define GPUPROF_LIB_READER_NATIVE_COMM_EVENT_TABLES_H_

#include <vector>

#include "common/format/totals.h"
#include "reader/native/column_cursor.h"

namespace gpuprof::reader::native {

// Exchanges is the schema's name for a table of CommEvents, each of which
// describes one send, receive, collective or the like.
std::vector<format::CommEvent> DecodeCommEvents(const proto::Exchanges& in,
                                                ColumnCursor& cursor);

// Totals are the per-chunk sums that a rank writes instead of individual events
// when the option detail_ranks is set and does not list that rank.
std::vector<format::Total> DecodeTotals(const proto::Totals& in,
                                        ColumnCursor& cursor);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_COMM_EVENT_TABLES_H_
