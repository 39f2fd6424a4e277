// Groups events into the rows of a TotalsTable, the sums that a rank can record
// instead of individual events, and encodes that table. Its columns are in the
// order of their field numbers in proto/trace.proto.
#include "common/format/totals.h"

namespace gpuprof::format {

uint32_t TotalsTable::RowOf(Total::Kind kind, NameId name, uint32_t parent) {
  const auto [entry, added] =
      named_rows_.try_emplace({kind, name, parent}, rows_.size());
  if (added) rows_.push_back({kind, name, parent});
  return entry->second;
}

uint32_t TotalsTable::RowOf(const CommEvent& comm_event, uint32_t parent,
                            bool timed) {
  // Events share a row if they differ only in the fields that are cleared here,
  // and their sizes round up to the same power of two.
  CommEvent key = comm_event;
  key.tag = kNoId;
  key.request = 0;
  key.sequence = 0;
  key.bytes = SizeClassOf(comm_event.bytes);
  // An NCCL peer is a rank in its communicator, so an NCCL row needs the
  // communicator's id to identify the peer. Other rows drop that id.
  if (!key.nccl) key.communicator = 0;
  const auto [entry, added] = comm_rows_.try_emplace(
      {parent, timed, key.kind, key.collective, key.name, key.peer, key.member,
       key.communicator, key.bytes},
      rows_.size());
  if (added) {
    rows_.push_back(
        {.kind = Total::Kind::kCommEvent, .parent = parent, .comm_event = key});
  }
  return entry->second;
}

Message TotalsTable::Encode(absl::FunctionRef<NameId(NameId)> map_name) const {
  Columns<9> columns;
  std::vector<CommEvent> events;
  for (const Total& row : rows_) {
    columns.AddRow(row.kind, map_name(row.name).index(),
                   IdOrMinusOne(row.parent), row.count, row.total_ns,
                   row.self_ns, row.min_ns, row.max_ns, row.bytes);
    if (row.kind == Total::Kind::kCommEvent) events.push_back(row.comm_event);
  }
  return columns.Encode().Bytes(10, format::Encode(events, map_name).bytes());
}

}  // namespace gpuprof::format
