// The schema's Totals: what a rank keeps in place of its events.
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

struct Total {
  enum class Kind : uint8_t {
    kUnknown,
    kScope,
    kRange,
    kCommEvent,
    kCall,
    kKernel,
    kCopy,
    kLast = kCopy
  };

  static Total OfPolls(const CommEvent& polls) {
    return {.kind = Kind::kCommEvent,
            .count = polls.poll_count(),
            .total_ns = polls.poll_ns(),
            .exchange = polls};
  }
  [[nodiscard]] bool is_polls() const {
    return kind == Kind::kCommEvent && exchange.kind == CommEvent::Kind::kPolls;
  }

  void Add(int64_t ns, uint64_t moved = 0) {
    min_ns = count++ == 0 ? ns : std::min(min_ns, ns);
    max_ns = std::max(max_ns, ns);
    total_ns += ns;
    bytes += moved;
  }

  Kind kind = Kind::kUnknown;
  NameId name = 0;
  uint32_t parent = kNoId;
  uint64_t count = 0;
  int64_t total_ns = 0;
  int64_t self_ns = 0;
  int64_t min_ns = 0;
  int64_t max_ns = 0;
  uint64_t bytes = 0;
  CommEvent exchange;
  bool of_openmp = false;  // Only the reader sets it.
};

class TotalsTable {
 public:
  TotalsTable() = default;
  // Only to encode them.
  explicit TotalsTable(std::vector<Total> rows) : rows_(std::move(rows)) {}

  // Both add the row if it is new.
  uint32_t RowOf(Total::Kind kind, NameId name, uint32_t parent = kNoId);
  // Those with a time are summed apart from those without.
  uint32_t RowOf(const CommEvent& exchange, uint32_t parent, bool timed);

  Total& operator[](uint32_t row) { return rows_[row]; }
  // Roughly that of the message.
  [[nodiscard]] size_t size() const { return 24 * rows_.size(); }

  // `in_chunk` turns a name into the chunk's number for it.
  [[nodiscard]] Message Encode(
      absl::FunctionRef<NameId(NameId)> in_chunk) const;

 private:
  using ExchangeKey =
      std::tuple<uint32_t, bool, CommEvent::Kind, Collective, NameId, uint32_t,
                 uint32_t, uint64_t, uint64_t>;

  std::vector<Total> rows_;
  absl::flat_hash_map<std::tuple<Total::Kind, NameId, uint32_t>, uint32_t>
      named_;
  absl::flat_hash_map<ExchangeKey, uint32_t> exchanges_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TOTALS_H_
