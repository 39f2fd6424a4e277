// Puts a job's ranks on one clock, by the program's own messages and
// collectives. So nothing is sent for it, and a killed job has it too.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCKS_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCKS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/communication/clock_fit.h"
#include "analysis/communication/message_matcher.h"

namespace gpuprof::analysis {

class Clocks {
 public:
  // That of a host; or of one rank, where its host's ranks prove to differ.
  struct Clock {
    std::string host;
    std::vector<uint32_t> ranks;
    int64_t wall_ns = 0;
    ClockModel course;  // Against the first.
    // How far its time of day was ahead of the first's, at its first event.
    int64_t offset_ns = 0;
    // After the correction, of what reached it from any clock.
    uint64_t arrivals = 0;
    int64_t least_latency_ns = INT64_MAX;
  };

  explicit Clocks(MessageMatcher& ledger);

  [[nodiscard]] const std::vector<Clock>& all() const { return clocks_; }
  [[nodiscard]] int64_t Corrected(uint32_t rank, int64_t time_ns) const {
    return clocks_[clock_of_.at(rank)].course.Corrected(time_ns);
  }
  // Between any two of the clocks that were measured.
  [[nodiscard]] int64_t bound_ns() const { return bound_ns_; }
  [[nodiscard]] const absl::Status& status() const { return status_; }

  // One sentence for a table's notes, and any for warnings.
  [[nodiscard]] std::string Summary() const;
  [[nodiscard]] std::vector<std::string> Warnings() const;

 private:
  // Something on one clock that happened before something on another.
  struct Order {
    uint32_t from;
    int64_t from_ns;
    uint32_t to;
    int64_t to_ns;
    // Of a blocking collective: when it ended on `from`, and the least that it
    // took.
    std::optional<std::pair<int64_t, int64_t>> exit;
  };
  using Links = std::map<std::pair<uint32_t, uint32_t>, uint64_t>;

  void Assign(const MessageMatcher& ledger,
              const std::vector<std::string>& split_hosts);
  void ForEachOrder(MessageMatcher& ledger,
                    absl::FunctionRef<void(const Order&)> visit) const;
  // Each clock with the one that it is measured against, parents first.
  [[nodiscard]] std::vector<std::pair<uint32_t, uint32_t>> Tree(
      const Links& links) const;
  void Fit(MessageMatcher& ledger, const Links& links);
  void Check(MessageMatcher& ledger);

  void ForEachOrderOfCollective(
      absl::Span<const Endpoint> sides,
      absl::FunctionRef<void(const Order&)> visit) const;

  std::vector<Clock> clocks_;
  absl::flat_hash_map<uint32_t, uint32_t> clock_of_;  // By rank.
  int64_t bound_ns_ = 0;
  absl::Status status_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCKS_H_
