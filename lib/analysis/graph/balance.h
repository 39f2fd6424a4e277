// Measures load imbalance. Compares the time that each rank spends in chosen
// places (scopes, functions or kernels) with that of the other ranks, its
// peers. The comparison is made per period: a step, or the time between two
// collectives of all ranks (lanes.h). The result includes plans that even out
// those times in a replay of the job (replay.h).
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
  // Returns the process's excess: its time in the chosen places - PeerMedian().
  // If that median is zero, most peers do other work instead. The result is
  // then the excess in `totals`, the times in all places, clamped to [0, the
  // process's time in the chosen places].
  [[nodiscard]] double ExcessOf(size_t process,
                                const PeerComparison& totals) const;

  // Returns the median of the other processes' values. With an even number of
  // peers, it is the lower of the middle two.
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
  // differ in length, so the test uses each period's ratio excess / peers'
  // work. The periods in which that ratio is at least about a third of its mean
  // must hold 60% of the peers' work.
  [[nodiscard]] bool is_steady() const;
  // The effective number of periods in which the process was late,
  //   sum(e)^2 / sum(e^2)
  // over the positive excesses e. The many periods in which the excess is only
  // noise hardly count.
  [[nodiscard]] double late_periods() const {
    return positive_ns > 0 ? positive_ns * positive_ns / squares : 0;
  }
  // The typical excess of a late period: sum(e^2) / sum(e).
  [[nodiscard]] double typical_ns() const {
    return positive_ns > 0 ? squares / positive_ns : 0;
  }

  // The peers' work in all periods, and a histogram of that work. A period's
  // bucket follows from log2(excess / peers' work).
  double peers_total_ns = 0;
  std::array<float, 32> peers_ns_by_ratio = {};
  double net_ns = 0;       // The sum of the excesses of all periods.
  double positive_ns = 0;  // The sum of the positive excesses.
  double squares = 0;      // The sum of the squared positive excesses.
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

// Compares the processes' times in `places`, separately for host threads and
// for GPU streams. JobGraph::Connect() must have been called.
Imbalance MeasureImbalance(const JobGraph& graph, const PlaceSet& places);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_BALANCE_H_
