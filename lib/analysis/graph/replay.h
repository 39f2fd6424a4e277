// Predicts how long a job would take after a change, by replaying its
// dependency graph (job_graph.h). Work takes its measured time, scaled as the
// change says. A call that waits ends when the last of its dependencies is
// ready, plus the time that it took beyond its wait in the real run.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_REPLAY_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_REPLAY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "analysis/graph/job_graph.h"

namespace gpuprof::analysis {

// A set of places (paths of nested scopes; see lanes.h), indexed by process and
// then by place.
using PlaceSet = std::vector<std::vector<bool>>;

// Returns the places for which `contains` returns true. With `with_children`,
// also all places inside them.
PlaceSet SelectPlaces(
    const JobGraph& graph, bool with_children,
    absl::FunctionRef<bool(uint32_t process, const Place&)> contains);

// Changes the time of some places by a different factor in each period. A
// period is a step or, without steps, the time between two collectives.
struct PeriodPlan {
  struct Entry {
    uint32_t period = 0;
    // Element 0 is for host threads, and element 1 for GPU streams.
    std::array<float, 2> factors = {1, 1};
    // Time to add in this period. It is for a process that spent no time in
    // these places, so that a factor would have no effect.
    std::array<float, 2> added_ns = {0, 0};
  };

  PlaceSet places;
  // By process, in the order of the periods. Other periods are unchanged.
  std::vector<SpillVector<Entry>> entries;
};

// A set of changes to the job.
struct Scenario {
  struct Scaling {
    PlaceSet places;
    double factor = 1;
  };

  // Each scaling applies to the work and the transfers in its places.
  std::vector<Scaling> scalings;
  // By process, a factor for all work of its threads. It may be empty.
  std::vector<double> host_factors;
  std::vector<std::shared_ptr<const PeriodPlan>> plans;
  // Whether transfers take no time, so that calls only wait for other ranks.
  bool has_ideal_network = false;
  // If set, calls do not wait for dependencies of this kind.
  std::optional<WaitKind> ignored_waits;
};

// Returns how much sooner the job would end in each scenario. It replays all
// scenarios in one pass. `graph` must be connected (JobGraph::Connect()).
std::vector<int64_t> PredictSavings(JobGraph& graph,
                                    absl::Span<const Scenario> scenarios);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_REPLAY_H_
