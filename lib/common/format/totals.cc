#include "common/format/totals.h"

namespace gpuprof::format {

uint32_t TotalsTable::RowOf(Total::Kind kind, NameId name, uint32_t parent) {
  const auto [entry, added] =
      named_.try_emplace({kind, name, parent}, rows_.size());
  if (added) rows_.push_back({kind, name, parent});
  return entry->second;
}

uint32_t TotalsTable::RowOf(const CommEvent& exchange, uint32_t parent,
                            bool timed) {
  CommEvent alike = exchange;
  alike.tag = kNoId;
  alike.request = 0;
  alike.sequence = 0;
  alike.bytes = SizeClassOf(exchange.bytes);
  // Only NCCL's peers mean nothing without it.
  if (!alike.nccl) alike.communicator = 0;
  const auto [entry, added] = exchanges_.try_emplace(
      {parent, timed, alike.kind, alike.collective, alike.name, alike.peer,
       alike.member, alike.communicator, alike.bytes},
      rows_.size());
  if (added) {
    rows_.push_back(
        {.kind = Total::Kind::kCommEvent, .parent = parent, .exchange = alike});
  }
  return entry->second;
}

Message TotalsTable::Encode(absl::FunctionRef<NameId(NameId)> in_chunk) const {
  Columns<9> columns;
  std::vector<CommEvent> exchanges;
  for (const Total& row : rows_) {
    columns.AddRow(row.kind, in_chunk(row.name).index(),
                   IdOrMinusOne(row.parent), row.count, row.total_ns,
                   row.self_ns, row.min_ns, row.max_ns, row.bytes);
    if (row.kind == Total::Kind::kCommEvent) exchanges.push_back(row.exchange);
  }
  return columns.Encode().Bytes(10,
                                format::Encode(exchanges, in_chunk).bytes());
}

}  // namespace gpuprof::format
