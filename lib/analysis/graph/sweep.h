// A sweep is one pass through a job's dependency graph (job_graph.h), in which
// each interval of a lane (host thread or GPU stream) is visited after
// everything that it depends on. The replay, the delay analysis and the
// critical path are observers of a sweep.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_SWEEP_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_SWEEP_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "analysis/graph/job_graph.h"

namespace gpuprof::analysis {

// When and on which lane each member entered one collective.
struct Arrivals {
  struct Member {
    LanePoint point;
    int64_t early_ns;  // How long before the last member it arrived.
  };

  uint32_t collective = 0;   // See Link::collective.
  bool is_blocking = false;  // See Link::is_blocking.
  std::vector<Member> members;
  // Written and read only by the replay (replay.cc): for each scenario, how
  // much later than measured the last member arrives.
  std::vector<int64_t> shifts_ns;
};

// A point on another lane that had to be reached before a waiting interval
// could end.
struct Dependency {
  LanePoint source;  // For a collective, the arrival of the last member.
  // The time of `source` on the waiting lane's clock, at most the interval's
  // end.
  int64_t ready_ns = 0;
  WaitKind kind = WaitKind::kLocal;
  bool is_selected = false;  // The call passes --from, --to and --device.
  // The dependency was inferred from the timing. A replay therefore respects it
  // only if it was the last of its wait's dependencies to be ready.
  bool is_inferred = false;
  CallSite source_site;
  std::shared_ptr<Arrivals> arrivals;  // Null unless it is a collective.
};

// An interval of a lane that depends on other lanes.
struct Wait {
  // How long the lane did nothing but wait. The rest is the call's own time.
  [[nodiscard]] int64_t waited_ns() const {
    return std::max<int64_t>(last.ready_ns - from_ns, 0);
  }

  uint32_t lane;
  int64_t from_ns;
  int64_t end_ns;
  absl::Span<const Dependency> dependencies;
  const Dependency& last;  // The dependency that was ready last.
  // Whether the call was a barrier for all lanes of the job. Once it has ended
  // on all lanes, nothing can wait for an earlier time.
  bool is_barrier;
};

// Lanes are numbered as in JobGraph::lanes().
class SweepObserver {
 public:
  virtual ~SweepObserver() = default;

  // Gets each lane's intervals in order.
  virtual void OnInterval(uint32_t /*lane*/, const LaneCursor& /*cursor*/) {}
  // Called when all members of a collective have been swept to their arrivals.
  virtual void OnArrivals(Arrivals& /*arrivals*/) {}
  // Called after OnInterval() for an interval that depends on other lanes, and
  // after those have been swept to their sources.
  virtual void OnWait(const Wait& wait) = 0;
};

// Runs one sweep. `graph` must be connected (JobGraph::Connect()).
void Sweep(JobGraph& graph, SweepObserver& observer);

// Returns how many intervals of each lane an observer should remember, so that
// all lanes together take a bounded amount of memory. It is more than the
// launches that a GPU's queue holds, unless the job has hundreds of lanes.
inline size_t HistoryLength(const JobGraph& graph) {
  return std::clamp<size_t>((size_t{1} << 18) / (graph.lanes().size() + 1), 64,
                            8192);
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_SWEEP_H_
