// The single list of the record types that a RecordChunk holds. It generates
// the chunk's tables, their encoding and decoding, the reader's dispatch in
// time order, the methods of reader::Visitor, and the export to gpuprof's own
// format.
//
// An entry is X(struct, field of GpuEvents in proto/trace.proto, that field's
// number, last required column). That field is a table, a message with one
// repeated field for each column, and the fourth argument is a field number
// within that message. If a column with a higher number is absent, as it is in
// older traces, the reader fills it with zeros. So adding a column never
// changes an entry.
//
// A RecordChunk (record_chunk.h) builds one self-contained block of a trace. It
// stores each record type as a table with one column for each field.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RECORD_KINDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_RECORD_KINDS_H_

#include "common/format/comm_event.h"
#include "common/format/graph_node.h"
#include "common/format/probes.h"
#include "common/format/records.h"

namespace gpuprof::format {

// API calls and the GPU work that they launch. The reader joins them by
// correlation id, and calls Visitor::OnApiCall and Visitor::OnGpuWork.
#define GPUPROF_LAUNCH_RECORDS(X) \
  X(Kernel, kernels, 3, 15)       \
  X(Copy, copies, 4, 13)          \
  X(GraphLaunch, graphs, 5, 3)    \
  X(ApiCall, calls, 2, 5)

// All other records. The reader passes a Sync to Visitor::OnSync, and so on.
// Records that start at the same instant come in the order of this list.
#define GPUPROF_OTHER_RECORDS(X)          \
  X(Context, contexts, 10, 3)             \
  X(Stream, streams, 11, 4)               \
  X(StreamName, stream_names, 12, 2)      \
  X(NcclKernel, nccl_kernels, 14, 3)      \
  X(StackSample, stack_samples, 17, 8)    \
  X(PythonSample, python_samples, 22, 8)  \
  X(OsCall, os_calls, 18, 4)              \
  X(HwCounterSample, measurements, 19, 4) \
  X(Stall, stalls, 20, 7)                 \
  X(OpenWork, open_work, 21, 6)           \
  X(Sync, syncs, 6, 4)                    \
  X(Allocation, allocations, 7, 6)        \
  X(PageEvent, page_events, 8, 7)         \
  X(Overhead, overheads, 9, 5)            \
  X(GraphNode, graph_nodes, 23, 5)

#define GPUPROF_RECORDS(X) GPUPROF_OTHER_RECORDS(X) GPUPROF_LAUNCH_RECORDS(X)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments form declarations.

// Gives templates access to a record type's entry in the list.
template <typename Record>
struct RecordKind;

#define GPUPROF_X(Record, table, number, last_required)                   \
  template <>                                                             \
  struct RecordKind<Record> {                                             \
    static constexpr int kNumber = number;                                \
    static constexpr int kLastRequiredColumn = last_required;             \
    static auto& RowsIn(auto& tables) { return tables.table; }            \
    static auto& MessageIn(const auto& events) { return events.table(); } \
  };
GPUPROF_RECORDS(GPUPROF_X)
#undef GPUPROF_X

// One container for each kind of record, named like the schema's field.
template <template <typename...> typename Container>
struct RecordTables {
#define GPUPROF_X(Record, table, ...) Container<Record> table;
  GPUPROF_RECORDS(GPUPROF_X)
#undef GPUPROF_X
};

// Calls visit(container) for each container of a RecordTables.
void ForEachTable(auto& tables, auto visit) {
#define GPUPROF_X(Record, table, ...) visit(tables.table);
  GPUPROF_RECORDS(GPUPROF_X)
#undef GPUPROF_X
}

// NOLINTEND(bugprone-macro-parentheses)

// A record that has a start time and a duration.
template <typename Record>
concept Timed = requires(Record record) {
  record.span;
};
// A record that belongs to a GPU stream.
template <typename Record>
concept InStream = requires(Record record) {
  record.stream_id;
};
// A Kernel, Copy or GraphLaunch: the only records with a member `graph`.
template <typename Record>
concept IsGpuWork = requires(Record record) {
  record.graph;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RECORD_KINDS_H_
