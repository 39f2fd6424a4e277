// Decodes two columnar tables of a .gpuprof file into structs: MPI and NCCL
// operations (CommEvent), and the sums that a rank can record instead of
// individual events (Total).
#include "reader/native/comm_event_tables.h"

namespace gpuprof::reader::native {

using format::CommEvent;
using format::kNoId;
using format::Total;

std::vector<CommEvent> DecodeCommEvents(const proto::Exchanges& in,
                                        ColumnCursor& cursor) {
  std::vector<CommEvent> rows;
  if (in.kind().empty()) return rows;
  rows.reserve(in.kind_size());
  // These columns store "none" as -1.
  const auto id = [&cursor](const auto& column) {
    const int32_t value = cursor.Get(column);
    return value < 0 ? kNoId : static_cast<uint32_t>(value);
  };
  // The columns collective, nccl, member and members are omitted together if no
  // row needs them.
  const bool only_mpi_p2p = in.collective().empty();
  uint64_t request = 0;
  uint64_t communicator = 0;
  uint64_t sequence = 0;
  for (cursor.BeginTable(); cursor.Next(in.kind());) {
    const uint32_t name = id(in.name());
    request += cursor.Get(in.request_delta());
    communicator += cursor.Get(in.communicator_delta());
    sequence += cursor.Get(in.sequence_delta());
    rows.push_back(
        {cursor.GetEnum<CommEvent::Kind>(in.kind()),
         only_mpi_p2p ? format::Collective::kUnknown
                      : cursor.GetEnum<format::Collective>(in.collective()),
         !only_mpi_p2p && cursor.Get(in.nccl()), /*bytes_known=*/true,
         name == kNoId ? kNoId : cursor.Name(name), id(in.peer()), id(in.tag()),
         only_mpi_p2p ? kNoId : id(in.member()),
         only_mpi_p2p ? kNoId : id(in.members()),
         static_cast<uint32_t>(request), communicator, sequence,
         cursor.Get(in.bytes())});
    // The byte count is unknown if the table says so. It is also unknown for a
    // collective of the kind Collective::kUnknown, such as one on an
    // intercommunicator.
    rows.back().bytes_known =
        !cursor.GetOrZero(in.bytes_unknown()) &&
        (rows.back().kind != CommEvent::Kind::kCollective ||
         rows.back().collective != format::Collective::kUnknown);
    // A kPolls row sums up the calls of a function such as MPI_Test that found
    // nothing. It needs that function's name, and stores their time in
    // nanoseconds in `bytes`.
    cursor.Require(rows.back().kind != CommEvent::Kind::kPolls ||
                   (name != kNoId && rows.back().bytes <= kMaxTimeNs));
  }
  return rows;
}

namespace {

// Reads the columns of `row` that format 1.1 added. `next_bucket` is the first
// unread entry of the two lists of buckets.
void DecodeDetails(const proto::Totals& in, ColumnCursor& cursor,
                   int& next_bucket, Total& row) {
  using format::DurationBuckets;
  row.device = cursor.Get(in.device_plus_one()) - 1;
  row.gpu_ops = cursor.Get(in.gpu_ops());
  row.gpu_ns = std::clamp<int64_t>(
      cursor.Get(in.gpu_ns()), -static_cast<int64_t>(kMaxTimeNs), kMaxTimeNs);
  row.stddev_ns = cursor.CheckedAdd(0, cursor.Get(in.stddev_ns()));
  uint64_t bucket = DurationBuckets::BucketOf(row.min_ns);
  __uint128_t count = 0;
  for (uint32_t left = cursor.Get(in.buckets()); left > 0; --left) {
    if (!cursor.Require(next_bucket < in.bucket_delta_size() &&
                        next_bucket < in.bucket_count_size())) {
      return;
    }
    bucket += in.bucket_delta(next_bucket);
    count += in.bucket_count(next_bucket);
    row.buckets.push_back(
        {static_cast<uint32_t>(bucket), in.bucket_count(next_bucket++)});
  }
  cursor.Require(
      row.buckets.empty() ||
      (count == row.count && bucket == DurationBuckets::BucketOf(row.max_ns)));
}

}  // namespace

std::vector<Total> DecodeTotals(const proto::Totals& in, ColumnCursor& cursor) {
  const std::vector<CommEvent> comm_events =
      DecodeCommEvents(in.exchanges(), cursor);
  // Each kCommEvent row consumes the next of `comm_events`.
  auto next_event = comm_events.begin();
  std::vector<Total> rows;
  int next_bucket = 0;
  int next_work = 0;
  // Reads a duration, and checks its range.
  const auto time = [&cursor](const auto& column) {
    return cursor.CheckedAdd(0, cursor.Get(column));
  };
  for (cursor.BeginTable(); cursor.Next(in.kind());) {
    const uint32_t name = cursor.Get(in.name());
    Total row = {cursor.GetEnum<Total::Kind>(in.kind()),
                 name,
                 static_cast<uint32_t>(cursor.Get(in.parent())),
                 cursor.Get(in.count()),
                 time(in.total_ns()),
                 time(in.self_ns()),
                 time(in.min_ns()),
                 time(in.max_ns()),
                 cursor.Get(in.bytes())};
    if (!in.buckets().empty()) DecodeDetails(in, cursor, next_bucket, row);
    // A parent must be an earlier row that is a scope.
    cursor.Require(row.parent == kNoId ||
                   (row.parent < rows.size() &&
                    rows[row.parent].kind == Total::Kind::kScope));
    switch (row.kind) {
      case Total::Kind::kCommEvent:
        if (cursor.Require(next_event != comm_events.end())) {
          row.comm_event = *next_event++;
        }
        break;
      case Total::Kind::kCopy:
        // `name` is a CopyKind here. An unknown kind becomes kUnknown.
        if (name >= std::size(format::kCopyKindNames)) row.name = 0;
        break;
      case Total::Kind::kCall:
        row.name = cursor.Name(name, ColumnCursor::kApiCall);
        break;
      case Total::Kind::kKernel:
        row.name = cursor.Name(name, ColumnCursor::kKernel);
        break;
      case Total::Kind::kScope:
      case Total::Kind::kRange:
        row.is_openmp = cursor.IsOpenMp(name);
        row.name = cursor.Name(name);
        break;
      case Total::Kind::kWork:
        row.name = cursor.Name(name);
        if (cursor.Require(next_work < in.work_size())) {
          row.work = in.work(next_work++);
        }
        // A later format may add kinds of work.
        if (row.device >= format::kDeclaredWorkKinds ||
            !format::IsValidWork(row.work)) {
          row.kind = Total::Kind::kUnknown;
        }
        break;
      default:
        break;
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace gpuprof::reader::native
