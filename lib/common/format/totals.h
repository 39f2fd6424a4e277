// Totals are the aggregates that a rank records instead of individual events
// when the option detail_ranks is set and does not list that rank.
// proto/trace.proto is the reference for the fields.
//
// Totals are written with each chunk, a self-contained block of the trace. A
// scope is a named interval that nests on its thread, and a range is one that
// need not nest.
#ifndef GPUPROF_LIB_COMMON_FORMAT_TOTALS_H_
#define GPUPROF_LIB_COMMON_FORMAT_TOTALS_H_

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "common/format/comm_event.h"

namespace gpuprof::format {

// The aggregate of the events of one kind and name that ended during a chunk.
struct Total {
  enum class Kind : uint8_t {  // NOLINT(*-enum-initial-value)
    kUnknown,
    kScope,
    kRange,
    kCommEvent,
    kCall,  // An ApiCall.
    kKernel,
    kCopy,  // `name` holds a CopyKind instead of a name.
    kLast = kCopy
  };

  // Converts an event made by CommEvent::Polls, which is already a sum of
  // polling calls, such as MPI_Test, that found nothing.
  static Total FromPolls(const CommEvent& polls) {
    return {.kind = Kind::kCommEvent,
            .count = polls.poll_count(),
            .total_ns = polls.poll_ns(),
            .comm_event = polls};
  }
  [[nodiscard]] bool is_polls() const {
    return kind == Kind::kCommEvent &&
           comm_event.kind == CommEvent::Kind::kPolls;
  }

  // Adds one event that took `ns` and transferred `size_bytes`.
  void Add(int64_t ns, uint64_t size_bytes = 0) {
    min_ns = count++ == 0 ? ns : std::min(min_ns, ns);
    max_ns = std::max(max_ns, ns);
    total_ns += ns;
    bytes += size_bytes;
  }

  Kind kind = Kind::kUnknown;
  NameId name = 0;
  uint32_t parent = kNoId;  // The row of the enclosing scope.
  uint64_t count = 0;
  int64_t total_ns = 0;
  int64_t self_ns = 0;  // total_ns minus the time in child scopes.
  int64_t min_ns = 0;
  int64_t max_ns = 0;
  uint64_t bytes = 0;
  CommEvent comm_event;    // For kCommEvent: what the events have in common.
  bool is_openmp = false;  // Only the reader sets it.
};

// Accumulates and encodes the totals of one chunk.
class TotalsTable {
 public:
  TotalsTable() = default;
  // Wraps existing rows for Encode(). RowOf() does not find these rows.
  explicit TotalsTable(std::vector<Total> rows) : rows_(std::move(rows)) {}

  // Returns the row for this kind, name and parent, and adds it if it is new.
  uint32_t RowOf(Total::Kind kind, NameId name, uint32_t parent = kNoId);
  // Returns the row for a communication event, and adds it if it is new.
  // `timed` says whether the caller has a duration for the event, which is the
  // case when the event is the only transfer of its MPI call. Events with and
  // without a duration get different rows.
  uint32_t RowOf(const CommEvent& comm_event, uint32_t parent, bool timed);

  Total& operator[](uint32_t row) { return rows_[row]; }
  // Estimates the encoded size, at a typical 24 bytes for each row.
  [[nodiscard]] size_t size() const { return 24 * rows_.size(); }

  // `map_name` translates a row's name into the chunk's id for that name.
  [[nodiscard]] Message Encode(
      absl::FunctionRef<NameId(NameId)> map_name) const;

 private:
  // The parent row, `timed`, and the event's kind, collective, name, peer,
  // member, communicator and size class.
  using CommKey = std::tuple<uint32_t, bool, CommEvent::Kind, Collective,
                             NameId, uint32_t, uint32_t, uint64_t, uint64_t>;

  std::vector<Total> rows_;
  absl::flat_hash_map<std::tuple<Total::Kind, NameId, uint32_t>, uint32_t>
      named_rows_;
  absl::flat_hash_map<CommKey, uint32_t> comm_rows_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TOTALS_H_
