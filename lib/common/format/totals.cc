// Groups events into the rows of a TotalsTable, the sums that a rank can record
// instead of individual events, and encodes that table. Its columns are in the
// order of their field numbers in proto/trace.proto.
#include "common/format/totals.h"

#include <bit>
#include <cmath>

namespace gpuprof::format {

uint32_t TotalsTable::RowOf(Total::Kind kind, NameId name, uint32_t parent,
                            uint32_t device) {
  const auto [entry, added] =
      named_rows_.try_emplace({kind, name, parent, device}, rows_.size());
  if (added) {
    rows_.push_back(
        {.kind = kind, .name = name, .parent = parent, .device = device});
    distributions_.emplace_back();
  }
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
    distributions_.emplace_back();
  }
  return entry->second;
}

void TotalsTable::Merge(const TotalsTable& other, NameMap map_name) {
  // The row in this table for each row of `other`. A parent precedes its
  // children.
  std::vector<uint32_t> own_rows;
  own_rows.reserve(other.rows_.size());
  for (const Total& from : other.rows_) {
    const uint32_t parent =
        from.parent == kNoId ? kNoId : own_rows[from.parent];
    const uint32_t row =
        from.kind == Total::Kind::kCommEvent
            ? RowOf(from.comm_event, parent, /*timed=*/from.total_ns != 0)
            : RowOf(from.kind,
                    from.has_name() ? map_name(from.name) : from.name, parent,
                    from.device);
    Total& to = rows_[row];
    if (from.count != 0) {
      to.min_ns =
          to.count == 0 ? from.min_ns : std::min(to.min_ns, from.min_ns);
    }
    to.max_ns = std::max(to.max_ns, from.max_ns);
    to.count += from.count;
    to.total_ns += from.total_ns;
    to.self_ns += from.self_ns;
    to.bytes += from.bytes;
    to.gpu_ops += from.gpu_ops;
    to.gpu_ns += from.gpu_ns;
    to.work += from.work;
    const Distribution& more = other.distributions_[own_rows.size()];
    distributions_[row].sum_of_squares += more.sum_of_squares;
    distributions_[row].buckets += more.buckets;
    own_rows.push_back(row);
  }
}

Message TotalsTable::Encode(NameMap map_name) const {
  std::vector<Total> rows = rows_;
  for (size_t i = 0; i < rows.size(); ++i) {
    Total& row = rows[i];
    // A single duration is its own distribution.
    if (row.count < 2 || !row.has_distribution()) continue;
    const auto sum = static_cast<__uint128_t>(row.total_ns);
    const __uint128_t squared_deviations =
        distributions_[i].sum_of_squares - sum * sum / row.count;
    row.stddev_ns =
        std::llround(std::sqrt(static_cast<double>(squared_deviations) /
                               static_cast<double>(row.count)));
    distributions_[i].buckets.ForEach([&row](size_t bucket, uint64_t count) {
      row.buckets.push_back({static_cast<uint32_t>(bucket), count});
    });
  }
  return EncodeTotals(rows, map_name);
}

Message EncodeTotals(absl::Span<const Total> rows,
                     TotalsTable::NameMap map_name) {
  Columns<9> sums;
  Columns<5> details;
  Columns<2> buckets;
  std::vector<CommEvent> events;
  std::string work;
  for (const Total& row : rows) {
    const NameId name = row.has_name() ? map_name(row.name) : row.name;
    sums.AddRow(row.kind, name.index(), IdOrMinusOne(row.parent), row.count,
                row.total_ns, row.self_ns, row.min_ns, row.max_ns, row.bytes);
    // kNoId + 1 wraps around to zero.
    details.AddRow(row.device + 1, row.gpu_ops, ZigZag(row.gpu_ns),
                   row.stddev_ns, row.buckets.size());
    size_t previous = DurationBuckets::BucketOf(row.min_ns);
    for (const auto& [index, count] : row.buckets) {
      buckets.AddRow(index - std::exchange(previous, index), count);
    }
    if (row.kind == Total::Kind::kCommEvent) events.push_back(row.comm_event);
    if (row.kind == Total::Kind::kWork) {
      AppendFixed(std::bit_cast<uint64_t>(row.work), work);
    }
  }
  Message out = sums.Encode();
  out.Bytes(10, Encode(events, map_name).bytes()).Bytes(18, work);
  return buckets.Encode(16, details.Encode(11, std::move(out)));
}

}  // namespace gpuprof::format
