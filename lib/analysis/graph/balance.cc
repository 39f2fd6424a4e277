// Measures load imbalance between a job's ranks. For each period (a step, or
// the time between two collectives of all ranks), it compares each rank's work
// in the chosen places (scopes, functions or kernels) with the median of the
// other ranks, its peers. It also builds the plans with which replay.h predicts
// the run time of a balanced job. A lane is a host thread or a GPU stream.
#include "analysis/graph/balance.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace gpuprof::analysis {
namespace {

// Returns the histogram bucket in Excess::peers_ns_by_ratio: floor(log2(excess
// / peers' work)) + 16, clamped to [0, 31].
int RatioClass(double excess_ns, double peers_ns) {
  return std::clamp(std::ilogb((excess_ns + 1) / (peers_ns + 1)), -16, 15) + 16;
}

// Reads all lanes side by side, one period at a time.
class PeriodScanner {
 public:
  PeriodScanner(const JobGraph& graph, const PlaceSet& places)
      : graph_(graph), places_(places), count_(graph.processes().size()) {
    for (const auto& [process, lane] : graph.lanes()) {
      LaneCursor cursor(*lane);
      if (!cursor.Next()) continue;
      lanes_.push_back({std::move(cursor), process, lane->is_stream});
    }
    result_.excess.resize(count_);
    for (auto* plan : {&result_.balanced, &result_.levelled}) {
      *plan = std::make_shared<PeriodPlan>();
      (*plan)->places = places;
      (*plan)->entries.resize(count_);
    }
    // Periods that some trace lacks, as with a ring buffer, cannot be compared.
    for (const ProcessLanes& lanes : graph.processes()) {
      last_period_ = std::min(last_period_, lanes.last_period);
      if (lanes.has_true_start) continue;
      first_period_ = std::max(
          first_period_, graph.CommonPeriodOrZero(lanes.first_period + 1));
    }
  }

  Imbalance Run() && {
    for (uint32_t period = 0; !lanes_.empty();) {
      const uint32_t next = ReadPeriod(period);
      if (period >= first_period_ && period <= last_period_) Compare(period);
      period = next;
    }
    for (auto* plan : {result_.balanced.get(), result_.levelled.get()}) {
      for (auto& entries : plan->entries) entries.Seal();
    }
    return std::move(result_);
  }

 private:
  struct OpenLane {
    LaneCursor cursor;
    uint32_t process;
    bool is_stream;
    bool has_ended = false;
  };
  // Indexed by [0 for host threads, 1 for GPU streams][process].
  using Times = std::array<std::vector<double>, 2>;

  // Sums the work of all periods up to `period`, and returns the next period.
  uint32_t ReadPeriod(uint32_t period) {
    for (Times* times : {&inside_ns_, &total_ns_}) {
      for (std::vector<double>& ns : *times) ns.assign(count_, 0);
    }
    uint32_t next = UINT32_MAX;
    for (OpenLane& lane : lanes_) {
      const Interval& interval = lane.cursor.interval();
      for (; !lane.has_ended; lane.has_ended = !lane.cursor.Next()) {
        if (interval.kind() != Interval::kWork) continue;
        if (graph_.CommonPeriodOrZero(interval.period()) > period) {
          next = std::min(next, interval.period());
          break;
        }
        const auto ns = static_cast<double>(lane.cursor.duration_ns());
        total_ns_[lane.is_stream ? 1 : 0][lane.process] += ns;
        if (!places_[lane.process][interval.place]) continue;
        inside_ns_[lane.is_stream ? 1 : 0][lane.process] += ns;
      }
    }
    std::erase_if(lanes_, [](const OpenLane& lane) { return lane.has_ended; });
    return next;
  }

  // Adds each process's excess in the period just read to the result, and the
  // period's scale factors to both plans.
  void Compare(uint32_t period) {
    std::vector<PeriodPlan::Entry> balanced(count_, {period});
    std::vector<PeriodPlan::Entry> levelled = balanced;
    std::vector<double> excess_ns(count_);
    std::vector<double> peers_ns(count_);

    for (const size_t side : {0, 1}) {
      const std::vector<double>& inside_ns = inside_ns_[side];
      const double mean_ns =
          absl::c_accumulate(inside_ns, 0.0) / static_cast<double>(count_);
      if (absl::c_accumulate(total_ns_[side], 0.0) == 0) continue;
      const PeerComparison inside(inside_ns);
      const PeerComparison totals(total_ns_[side]);
      for (size_t i = 0; i < count_; ++i) {
        const double own_ns = inside_ns[i];
        const double ns = inside.ExcessOf(i, totals);
        excess_ns[i] += ns;
        peers_ns[i] += totals.PeerMedian(i);
        result_.excess[i].own_ns += own_ns;
        if (ns > 0) {
          levelled[i].factors[side] = static_cast<float>(1 - ns / own_ns);
        }
        if (own_ns > 0) {
          balanced[i].factors[side] = static_cast<float>(mean_ns / own_ns);
        } else {
          balanced[i].added_ns[side] = static_cast<float>(mean_ns);
        }
      }
    }
    for (size_t i = 0; i < count_; ++i) {
      result_.excess[i].Add(period, excess_ns[i], peers_ns[i]);
      result_.balanced->entries[i].Add(balanced[i]);
      if (excess_ns[i] > 0) result_.levelled->entries[i].Add(levelled[i]);
    }
  }

  const JobGraph& graph_;
  const PlaceSet& places_;
  size_t count_;  // The number of processes.
  uint32_t first_period_ = 0;
  uint32_t last_period_ = UINT32_MAX;
  std::vector<OpenLane> lanes_;
  // The current period's work time in `places_`, and in all places.
  Times inside_ns_;
  Times total_ns_;
  Imbalance result_;
};

}  // namespace

PeerComparison::PeerComparison(std::vector<double> values) : values_(values) {
  if (values.size() < 2) {
    low_ = high_ = values.empty() ? 0 : values[0];
    return;
  }
  const auto middle = values.begin() + std::ssize(values) / 2 - 1;
  std::nth_element(values.begin(), middle, values.end());
  low_ = *middle;
  high_ = *std::min_element(middle + 1, values.end());
}

double PeerComparison::ExcessOf(size_t process,
                                const PeerComparison& totals) const {
  if (PeerMedian(process) > 0) return values_[process] - PeerMedian(process);
  return std::clamp(totals.values_[process] - totals.PeerMedian(process), 0.0,
                    values_[process]);
}

bool Excess::is_steady() const {
  // Sum the peers' work in the periods whose ratio is at least about a third of
  // the mean ratio.
  const auto* const first =
      peers_ns_by_ratio.begin() + RatioClass(positive_ns / 3, peers_total_ns);
  return std::accumulate(first, peers_ns_by_ratio.end(), 0.0) >=
         0.6 * peers_total_ns;
}

void Excess::Add(uint32_t period, double ns, double peers_ns) {
  ++periods;
  if (period >= kFirstStepPeriod) ++steps;
  net_ns += ns;
  peers_total_ns += peers_ns;
  if (ns <= 0) return;
  peers_ns_by_ratio[RatioClass(ns, peers_ns)] += static_cast<float>(peers_ns);
  positive_ns += ns;
  squares += ns * ns;
  if (largest.size() == kMaxListed) {
    if (ns <= largest.back().first) return;
    largest.pop_back();
  }
  const std::pair entry(ns, period);
  largest.insert(absl::c_upper_bound(largest, entry, std::greater<>()), entry);
}

std::shared_ptr<const PeriodPlan> Imbalance::TakeLevelled(
    const std::vector<bool>& chosen) {
  auto part = std::make_shared<PeriodPlan>();
  part->places = levelled->places;
  part->entries.resize(chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) std::swap(part->entries[i], levelled->entries[i]);
  }
  return part;
}

Imbalance MeasureImbalance(const JobGraph& graph, const PlaceSet& places) {
  return PeriodScanner(graph, places).Run();
}

}  // namespace gpuprof::analysis
