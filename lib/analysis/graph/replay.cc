// Replays a job's dependency graph under several scenarios (sets of changes) in
// one pass. For each lane (host thread or GPU stream) and scenario it tracks
// the shift = predicted time - measured time. Scaled work changes the shift of
// its own lane, and a wait passes shifts from one lane to another.
#include "analysis/graph/replay.h"

#include <algorithm>
#include <cmath>

#include "analysis/graph/sweep.h"

namespace gpuprof::analysis {
namespace {

// Rounds to an integer that can be added to a time without overflow.
int64_t RoundedNs(double ns) {
  constexpr double kMaxNs = 0x1p60;
  return static_cast<int64_t>(std::clamp(ns, -kMaxNs, kMaxNs) +
                              (ns < 0 ? -0.5 : 0.5));
}

// The recent history of a lane's shift, which is the time in a scenario minus
// the measured time. It has one row for the end of each interval, with one
// shift per scenario.
class ShiftHistory {
 public:
  ShiftHistory(size_t scenarios, size_t length)
      : width_(scenarios), length_(length), shifts_ns_(scenarios) {}

  // Appends a copy of the last row for `time_ns`, and returns the copy.
  int64_t* Extend(int64_t time_ns) {
    if (times_ns_.size() == 2 * length_) DropBefore(length_);
    times_ns_.push_back(time_ns);
    shifts_ns_.resize(shifts_ns_.size() + width_);
    return std::copy_n(Row(last() - 1), width_, Row(last())) - width_;
  }
  void DropBefore(size_t row) {
    times_ns_.erase(times_ns_.begin(),
                    times_ns_.begin() + static_cast<ptrdiff_t>(row));
    shifts_ns_.erase(shifts_ns_.begin(),
                     shifts_ns_.begin() + static_cast<ptrdiff_t>(row * width_));
  }
  // Returns the last row at or before `time_ns`, or else the oldest.
  [[nodiscard]] size_t RowAt(int64_t time_ns) const {
    if (times_ns_.back() <= time_ns) return last();
    if (last() > 0 && times_ns_[last() - 1] <= time_ns) return last() - 1;
    return std::max<ptrdiff_t>(
        absl::c_upper_bound(times_ns_, time_ns) - times_ns_.begin() - 1, 0);
  }
  [[nodiscard]] size_t last() const { return times_ns_.size() - 1; }
  int64_t* Row(size_t row) { return &shifts_ns_[row * width_]; }
  int64_t* At(int64_t time_ns) { return Row(RowAt(time_ns)); }

 private:
  size_t width_;
  size_t length_;
  std::vector<int64_t> times_ns_ = {INT64_MIN};
  std::vector<int64_t> shifts_ns_;
};

class Replayer final : public SweepObserver {
 public:
  Replayer(const JobGraph& graph, absl::Span<const Scenario> scenarios)
      : graph_(graph),
        scenarios_(scenarios),
        scaled_ns_(scenarios.size()),
        ready_ns_(scenarios.size()) {
    for (uint32_t process = 0; process < graph.processes().size(); ++process) {
      AddFactors(process);
    }
    // PeriodPlan::Entry::added_ns is applied only to the first thread and the
    // first stream of a process.
    std::vector<std::array<bool, 2>> has_first(graph.processes().size());
    for (const auto& [process, lane] : graph.lanes()) {
      LaneState& state = lanes_.emplace_back(
          LaneState{{scenarios.size(), HistoryLength(graph)}});
      if (lane->intervals.size() == 0) continue;
      state.is_first =
          !std::exchange(has_first[process][lane->is_stream ? 1 : 0], true);
      for (size_t i = 0; i < scenarios.size(); ++i) {
        for (const auto& plan : scenarios[i].plans) {
          if (plan->entries[process].size() == 0) continue;
          state.plans.push_back(
              {i, &plan->places[process], Reader(plan->entries[process])});
        }
      }
    }
    for (const LanePoint& point : graph.EndPoints()) {
      lanes_[point.lane].end_ns = point.time_ns;
    }
  }

  void OnInterval(uint32_t lane, const LaneCursor& cursor) override {
    const Interval& interval = cursor.interval();
    LaneState& state = lanes_[lane];
    if (interval.end_ns > state.end_ns) SaveEnd(state);
    int64_t* shifts_ns = state.shifts.Extend(interval.end_ns);
    const Interval::Kind kind = interval.kind();
    if (kind != Interval::kWork && kind != Interval::kTransfer) return;
    const auto& [process, owner] = graph_.lanes()[lane];
    const auto duration_ns = static_cast<double>(cursor.duration_ns());
    const double* factors =
        &factors_[process][interval.place * scenarios_.size()];
    double* scaled_ns = scaled_ns_.data();
    for (size_t i = 0; i < scenarios_.size(); ++i) {
      const Scenario& scenario = scenarios_[i];
      scaled_ns[i] = duration_ns * factors[i];
      if (kind == Interval::kTransfer) {
        // On an ideal network, a transfer on the host takes no time. A
        // communication kernel may be waiting although it has no links to other
        // ranks, so only OnWait() shortens kernels.
        if (scenario.has_ideal_network && !owner->is_stream) scaled_ns[i] = 0;
      } else if (!owner->is_stream && !scenario.host_factors.empty()) {
        scaled_ns[i] *= scenario.host_factors[process];
      }
    }
    if (kind == Interval::kWork) {
      ApplyPlans(state, interval, owner->is_stream, scaled_ns);
    }
    for (size_t i = 0; i < scenarios_.size(); ++i) {
      if (scaled_ns[i] != duration_ns) {
        shifts_ns[i] += RoundedNs(scaled_ns[i] - duration_ns);
      }
    }
  }

  // Stores, for each scenario, how much later than measured the collective's
  // last member arrives.
  void OnArrivals(Arrivals& arrivals) override {
    arrivals.shifts_ns.assign(scenarios_.size(), INT64_MIN);
    for (const auto& [point, early_ns] : arrivals.members) {
      const int64_t* shifts_ns = lanes_[point.lane].shifts.At(point.time_ns);
      for (size_t i = 0; i < scenarios_.size(); ++i) {
        arrivals.shifts_ns[i] =
            std::max(arrivals.shifts_ns[i], shifts_ns[i] - early_ns);
      }
    }
  }

  void OnWait(const Wait& wait) override {
    ShiftHistory& history = lanes_[wait.lane].shifts;
    const size_t row = history.RowAt(wait.end_ns);
    if (row == 0) return;
    // An empty interval has the same time as the row before it.
    const int64_t* before_ns =
        history.Row(std::min(history.RowAt(wait.from_ns), row - 1));
    FindReadyTimes(wait, before_ns);
    const int64_t call_ns = wait.end_ns - wait.from_ns;
    const int64_t own_ns = call_ns - wait.waited_ns();
    for (size_t i = 0; i < scenarios_.size(); ++i) {
      // OnInterval() has scaled the whole call. Scale only `own_ns`, the part
      // that was not spent waiting.
      const int64_t scaled_call_ns =
          call_ns + history.Row(row)[i] - before_ns[i];
      int64_t new_own_ns = own_ns;
      if (scenarios_[i].has_ideal_network && wait.last.is_selected) {
        new_own_ns = 0;
      } else if (scaled_call_ns != call_ns && call_ns > 0) {
        new_own_ns = RoundedNs(static_cast<double>(scaled_call_ns) *
                               static_cast<double>(own_ns) /
                               static_cast<double>(call_ns));
      }
      const int64_t change_ns =
          ready_ns_[i] + new_own_ns - wait.end_ns - history.Row(row)[i];
      for (size_t later = row; later <= history.last(); ++later) {
        history.Row(later)[i] += change_ns;
      }
    }
    if (wait.is_barrier) history.DropBefore(row);
  }

  // Returns measured run time - predicted run time, for each scenario.
  std::vector<int64_t> Savings() {
    std::vector<int64_t> savings_ns(scenarios_.size(), graph_.measured_ns());
    for (const LanePoint& point : graph_.EndPoints()) {
      LaneState& state = lanes_[point.lane];
      SaveEnd(state);
      const int64_t end_ns =
          graph_.JobTime(graph_.lanes()[point.lane].process, point.time_ns);
      for (size_t i = 0; i < savings_ns.size(); ++i) {
        const int64_t run_ns =
            graph_.RunTimeUntil(end_ns + state.end_shifts_ns[i]);
        savings_ns[i] = std::min(savings_ns[i], graph_.measured_ns() - run_ns);
      }
    }
    return savings_ns;
  }

 private:
  using Reader = SpillVector<PeriodPlan::Entry>::Reader;
  // A lane's position in the entries of one plan.
  struct PlanCursor {
    size_t scenario;
    const std::vector<bool>* places;
    Reader entries;
    size_t next = 0;
    PeriodPlan::Entry current;
  };
  struct LaneState {
    ShiftHistory shifts;
    std::vector<PlanCursor> plans;
    uint32_t period = 0;
    bool is_first = false;
    // If the run ends on this lane: when, and the shifts at that time.
    int64_t end_ns = INT64_MAX;
    std::vector<int64_t> end_shifts_ns;
  };

  void AddFactors(uint32_t process) {
    const size_t places = graph_.processes()[process].places.size();
    std::vector<double>& factors =
        factors_.emplace_back(places * scenarios_.size(), 1);
    for (size_t i = 0; i < scenarios_.size(); ++i) {
      for (const Scenario::Scaling& scaling : scenarios_[i].scalings) {
        for (size_t place = 0; place < places; ++place) {
          if (!scaling.places[process][place]) continue;
          factors[place * scenarios_.size() + i] *= scaling.factor;
        }
      }
    }
  }

  void SaveEnd(LaneState& state) const {
    if (!state.end_shifts_ns.empty()) return;
    const int64_t* shifts_ns = state.shifts.At(state.end_ns);
    state.end_shifts_ns.assign(shifts_ns, shifts_ns + scenarios_.size());
  }

  // Changes `scaled_ns`, the interval's duration by scenario, as the plans say.
  void ApplyPlans(LaneState& state, const Interval& interval, bool is_stream,
                  double* scaled_ns) const {
    state.period =
        std::max(state.period, graph_.CommonPeriodOrZero(interval.period()));
    const size_t side = is_stream ? 1 : 0;
    for (PlanCursor& plan : state.plans) {
      double added_ns = 0;
      while (plan.next < plan.entries.size() &&
             plan.entries[plan.next].period <= state.period) {
        plan.current = plan.entries[plan.next++];
        if (state.is_first) added_ns += plan.current.added_ns[side];
      }
      if (plan.current.period == state.period &&
          (*plan.places)[interval.place]) {
        scaled_ns[plan.scenario] *= plan.current.factors[side];
      }
      scaled_ns[plan.scenario] += added_ns;
    }
  }

  // Sets `ready_ns_` to when the wait is over in each scenario. `before_ns` are
  // the lane's shifts when the wait begins.
  void FindReadyTimes(const Wait& wait, const int64_t* before_ns) {
    for (size_t i = 0; i < scenarios_.size(); ++i) {
      ready_ns_[i] = wait.from_ns + before_ns[i];
    }
    for (const Dependency& dependency : wait.dependencies) {
      if (dependency.is_inferred && &dependency != &wait.last) continue;
      const LanePoint& source = dependency.source;
      const int64_t* shifts_ns =
          dependency.arrivals ? dependency.arrivals->shifts_ns.data()
                              : lanes_[source.lane].shifts.At(source.time_ns);
      for (size_t i = 0; i < scenarios_.size(); ++i) {
        if (scenarios_[i].ignored_waits == dependency.kind &&
            dependency.is_selected) {
          continue;
        }
        ready_ns_[i] =
            std::max(ready_ns_[i], dependency.ready_ns + shifts_ns[i]);
      }
    }
  }

  const JobGraph& graph_;
  absl::Span<const Scenario> scenarios_;
  // By process: the product of the scalings' factors, at the index
  //   place x (number of scenarios) + scenario.
  std::vector<std::vector<double>> factors_;
  std::vector<LaneState> lanes_;
  // By scenario: the current interval's duration.
  std::vector<double> scaled_ns_;
  std::vector<int64_t> ready_ns_;  // By scenario; see FindReadyTimes().
};

}  // namespace

PlaceSet SelectPlaces(
    const JobGraph& graph, bool with_children,
    absl::FunctionRef<bool(uint32_t process, const Place&)> contains) {
  PlaceSet set(graph.processes().size());
  for (uint32_t process = 0; process < set.size(); ++process) {
    std::vector<bool>& is_in = set[process];
    for (const Place& place : graph.processes()[process].places) {
      // The root stands for time outside any scope, and so has no children.
      is_in.push_back(
          (with_children && place.parent != 0 && is_in[place.parent]) ||
          contains(process, place));
    }
  }
  return set;
}

std::vector<int64_t> PredictSavings(JobGraph& graph,
                                    absl::Span<const Scenario> scenarios) {
  Replayer replayer(graph, scenarios);
  Sweep(graph, replayer);
  return replayer.Savings();
}

}  // namespace gpuprof::analysis
