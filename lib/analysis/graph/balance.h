// Compares the ranks' times in some places, period by period (lanes.h), and
// makes the plans (replay.h) that would even those times out.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_BALANCE_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_BALANCE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "analysis/graph/replay.h"

namespace gpuprof::analysis {

// Compares one value of each process with the median of the other processes'.
class PeerComparison {
 public:
  explicit PeerComparison(std::vector<double> values);

  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  // Returns the process's time in some places minus its peers'. If most peers
  // never enter the places, they do other work instead. The excess is then
  // limited to that in `totals`, the processes' times in all places.
  [[nodiscard]] double ExcessOf(size_t process,
                                const PeerComparison& totals) const;

  // Of an even number of peers, it takes the lower of the middle two.
  [[nodiscard]] double PeerMedian(size_t process) const {
    return values_[process] <= low_ ? high_ : low_;
  }

 private:
  std::vector<double> values_;
  double low_ = 0;  // The two values in the middle.
  double high_ = 0;
};

// A process's PeerComparison::ExcessOf(), over all periods.
struct Excess {
  // The most periods that `largest` holds.
  static constexpr size_t kMaxListed = 8;

  // Adds a period in which the peers worked for `peers_ns` in all places.
  void Add(uint32_t period, double ns, double peers_ns);
  // Whether the process is slow throughout, and not only now and then. Periods
  // differ in length, so it compares excess / peers' work. That ratio must be
  // at least a third of its mean for most of the peers' work.
  [[nodiscard]] bool is_steady() const;
  // The number of periods of equal excess that would give the same two sums. It
  // ignores the many periods in which the excess is only noise.
  [[nodiscard]] double late_periods() const {
    return positive_ns > 0 ? positive_ns * positive_ns / squares : 0;
  }
  // The excess of each of those periods.
  [[nodiscard]] double typical_ns() const {
    return positive_ns > 0 ? squares / positive_ns : 0;
  }

  // The peers' work in all periods, and by the power of two of excess / peers'
  // work.
  double peers_total_ns = 0;
  std::array<float, 32> peers_ns_by_ratio = {};
  double net_ns = 0;       // The sum over all periods.
  double positive_ns = 0;  // The sum over the periods with a positive excess.
  double squares = 0;      // The sum of the squares of those.
  double own_ns = 0;       // The process's time in the places.
  uint64_t periods = 0;
  uint64_t steps = 0;  // The periods that are steps.
  // The largest excesses as (ns, period), in descending order.
  std::vector<std::pair<double, uint32_t>> largest;
};

struct Imbalance {
  // Returns the part of `levelled` that changes the processes in `chosen`.
  // `levelled` is left without that part.
  std::shared_ptr<const PeriodPlan> TakeLevelled(
      const std::vector<bool>& chosen);

  std::vector<Excess> excess;  // By process.
  // Gives each process the mean of all processes' times, as if the work were
  // divided evenly.
  std::shared_ptr<PeriodPlan> balanced;
  // Removes each process's positive excess.
  std::shared_ptr<PeriodPlan> levelled;
};

// Host threads and GPU streams are compared separately. `graph` must be
// connected.
Imbalance MeasureImbalance(const JobGraph& graph, const PlaceSet& places);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_BALANCE_H_
