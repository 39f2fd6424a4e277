// Totals are the aggregates that a summary holds instead of individual events.
// The options detail and detail_ranks make a process record a summary.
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
#include "common/format/duration_buckets.h"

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
    kCopy,           // `name` holds a CopyKind instead of a name.
    kGraph,          // CUDA graphs that were recorded as a whole.
    kOutsideScopes,  // Has only `gpu_ops` and `gpu_ns`.
    // `gpu_ns` is the time during which `device` ran exactly the kinds of work
    // in `name`, a bitmask of (1 << WorkKind) or kOverlapUnknown.
    kGpuTime,
    // The `work` of the kind `device`, a DeclaredWork, that the scopes or
    // ranges
    // called `name` declared, with their count and times.
    kWork,
    kLast = kWork
  };
  // Work whose overlap with other work on its GPU is not known.
  static constexpr uint32_t kOverlapUnknown = 64;

  // One bucket of a DurationBuckets, and the number of durations in it.
  struct Bucket {
    uint32_t index;
    uint64_t count;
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

  // Whether the row counts kernels, copies or graphs.
  [[nodiscard]] bool is_gpu_work() const {
    return kind == Kind::kKernel || kind == Kind::kCopy || kind == Kind::kGraph;
  }
  // The durations of calls and of work are in the rows of their scopes.
  [[nodiscard]] bool has_distribution() const {
    return kind != Kind::kCommEvent && kind != Kind::kWork;
  }
  // Whether `name` is the id of a name.
  [[nodiscard]] bool has_name() const {
    return kind == Kind::kScope || kind == Kind::kRange ||
           kind == Kind::kCall || kind == Kind::kKernel || kind == Kind::kWork;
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
  CommEvent comm_event;     // For kCommEvent: what the events have in common.
  bool is_openmp = false;   // Only the reader sets it.
  uint32_t device = kNoId;  // For GPU work and kGpuTime, if known.
  // For kScope, the GPU work that was launched inside, children included.
  uint64_t gpu_ops = 0;
  int64_t gpu_ns = 0;
  // The distribution of the durations. `buckets` is empty if there is none.
  // The standard deviation has the divisor `count`.
  int64_t stddev_ns = 0;
  std::vector<Bucket> buckets;
  double work = 0;
};

// Accumulates and encodes the totals of one chunk.
class TotalsTable {
 public:
  // Translates a name's id into the id that the name has elsewhere.
  using NameMap = absl::FunctionRef<NameId(NameId)>;

  // Returns the row with these four fields, and adds it if it is new.
  uint32_t RowOf(Total::Kind kind, NameId name, uint32_t parent = kNoId,
                 uint32_t device = kNoId);
  // Returns the row for a communication event, and adds it if it is new.
  // `timed` says whether the caller has a duration for the event, which is the
  // case when the event is the only transfer of its MPI call. Events with and
  // without a duration get different rows.
  uint32_t RowOf(const CommEvent& comm_event, uint32_t parent, bool timed);

  // Adds to `row` one event that took `ns` and transferred `bytes`.
  void Add(uint32_t row, int64_t ns, uint64_t bytes = 0) {
    Total& total = rows_[row];
    total.min_ns = total.count++ == 0 ? ns : std::min(total.min_ns, ns);
    total.max_ns = std::max(total.max_ns, ns);
    total.total_ns += ns;
    total.bytes += bytes;
    if (!total.has_distribution()) return;
    Distribution& distribution = distributions_[row];
    distribution.sum_of_squares += static_cast<__uint128_t>(ns) * ns;
    distribution.buckets.Add(DurationBuckets::BucketOf(ns));
  }
  // Adds all rows of `other`.
  void Merge(const TotalsTable& other, NameMap map_name);

  Total& operator[](uint32_t row) { return rows_[row]; }
  [[nodiscard]] absl::Span<const Total> rows() const { return rows_; }
  [[nodiscard]] size_t row_count() const { return rows_.size(); }
  // Estimates the encoded size. A typical row and its histogram have 64 bytes.
  [[nodiscard]] size_t size() const { return 64 * rows_.size(); }

  // Returns the Totals message. `map_name` gives a name's id in the chunk.
  [[nodiscard]] Message Encode(NameMap map_name) const;

 private:
  // The parent row, `timed`, and the event's kind, collective, name, peer,
  // member, communicator and size class.
  using CommKey = std::tuple<uint32_t, bool, CommEvent::Kind, Collective,
                             NameId, uint32_t, uint32_t, uint64_t, uint64_t>;

  struct Distribution {
    __uint128_t sum_of_squares = 0;
    DurationBuckets buckets;
  };

  std::vector<Total> rows_;
  std::vector<Distribution> distributions_;  // Indexed like `rows_`.
  absl::flat_hash_map<std::tuple<Total::Kind, NameId, uint32_t, uint32_t>,
                      uint32_t>
      named_rows_;
  absl::flat_hash_map<CommKey, uint32_t> comm_rows_;
};

// Returns the Totals message for `rows`.
Message EncodeTotals(absl::Span<const Total> rows,
                     TotalsTable::NameMap map_name);

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TOTALS_H_
