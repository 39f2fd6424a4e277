// Synchronizes the clocks of a job's ranks after the fact, from the program's
// own messages and collectives. This needs no extra traffic, and also works for
// a job that was killed.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCKS_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/communication/clock_fit.h"
#include "analysis/communication/message_matcher.h"
#include "analysis/util/spill_vector.h"

namespace gpuprof::analysis {

// The offset and drift of each clock against the lowest rank's, the reference
// clock. The constructor does all the work. Construct it from the job's
// MessageMatcher, after all processes have been merged into that.
class Clocks {
 public:
  // The clock of a host. If the messages show that the ranks of a host do not
  // share a clock, each of those ranks gets its own.
  struct Clock {
    std::string host;
    std::vector<uint32_t> ranks;
    int64_t to_unix_ns = 0;  // Add it to a timestamp to get Unix time.
    ClockModel model;        // Against the reference clock.
    // How far this wall clock was ahead of the reference's, at its first event.
    int64_t offset_ns = 0;
    // The number of messages and collectives that arrived at this clock (see
    // Edge), and their minimum latency after the correction.
    uint64_t arrivals = 0;
    int64_t min_latency_ns = INT64_MAX;
  };

  explicit Clocks(MessageMatcher& matcher);

  [[nodiscard]] const std::vector<Clock>& all() const { return clocks_; }
  // Converts a timestamp of `rank` to the reference clock.
  [[nodiscard]] int64_t Corrected(uint32_t rank, int64_t time_ns) const {
    return clocks_[clock_of_.at(rank)].model.Corrected(time_ns);
  }
  [[nodiscard]] bool ShareAClock(uint32_t rank, uint32_t other_rank) const {
    return clock_of_.at(rank) == clock_of_.at(other_rank);
  }
  // The maximum error between any two of the clocks that could be measured.
  [[nodiscard]] int64_t bound_ns() const { return bound_ns_; }
  // An error means that the temporary file in which the messages' times are
  // sorted failed, so that the models rest on only some of them.
  [[nodiscard]] const absl::Status& status() const { return status_; }

  // Returns one sentence about the accuracy, for a table's notes.
  [[nodiscard]] std::string Summary() const;
  [[nodiscard]] std::vector<std::string> Warnings() const;

 private:
  // A happens-before relation: the event at `from_ns` on clock `from` preceded
  // the event at `to_ns` on clock `to`. Clocks are indices into `clocks_`.
  struct Edge {
    uint32_t from = 0;
    uint32_t to = 0;
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    // Only for a blocking collective: when it first returned on `from`, and the
    // shortest time that any rank spent in it.
    int64_t exit_ns = Endpoint::kUnknown;
    int64_t min_call_ns = 0;
  };
  // The number of edges for each (from, to).
  using EdgeCounts =
      absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t>;
  using Edges = SpillVector<Edge>;

  // Creates one clock per host, but one per rank on `split_hosts`.
  void AssignClocks(const MessageMatcher& matcher,
                    const std::vector<std::string>& split_hosts);
  // Visits the edges of all matched messages and collectives.
  void ForEachEdge(MessageMatcher& matcher,
                   absl::FunctionRef<void(const Edge&)> visit) const;
  // Returns (clock, parent) for each clock but the reference, parents first. A
  // clock is fitted against its parent.
  [[nodiscard]] std::vector<std::pair<uint32_t, uint32_t>> SpanningTree(
      const EdgeCounts& counts) const;
  // Computes the model of each clock.
  void Fit(const Edges& edges, const EdgeCounts& counts);
  // Sets `bound_ns_`, and each clock's arrivals and minimum latency.
  void ComputeErrorBound(const Edges& edges);

  void VisitCollective(absl::Span<const Endpoint> endpoints,
                       absl::FunctionRef<void(const Edge&)> visit) const;

  std::vector<Clock> clocks_;
  absl::flat_hash_map<uint32_t, uint32_t> clock_of_;  // By rank.
  int64_t bound_ns_ = 0;
  absl::Status status_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCKS_H_
