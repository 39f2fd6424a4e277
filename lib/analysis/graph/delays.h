// Charges each wait of a job to the delays that caused it. This is the delay
// analysis of Böhme, Geimer, Arnold, Voigtlaender and Wolf, "Identifying the
// root causes of wait states in large-scale parallel applications" (2016).
//
// When rank W waits for rank L, their times since they last synchronized are
// compared, scope by scope. The wait is divided in proportion among:
//
// - each scope in which L spent more time than W. These are direct causes.
// - the causes of L's own waits in that time, as far as L waited longer than W.
//   These are indirect causes, which L only passed on.
//
// The paper replays the trace backwards. Here each wait remembers its causes,
// so that one forward sweep (sweep.h) gives the same division. In a process
// with GPU streams, a rank's time is that of the chain of host and GPU work
// that led to its call or kernel.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_DELAYS_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_DELAYS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/graph/job_graph.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// A scope, operator or kernel in which a process lost time, and the waiting
// that this caused on other ranks.
struct Delay {
  struct Cost {
    Cost& operator+=(const Cost& other) {
      count += other.count;
      ns += other.ns;
      indirect_ns += other.indirect_ns;
      return *this;
    }

    uint64_t count = 0;  // The waits to which the delay contributed.
    WideInt ns = 0;
    WideInt indirect_ns = 0;  // The part that other ranks passed on.
  };

  uint32_t process = 0;                  // An index into JobGraph::processes().
  format::NameId label = format::kNoId;  // See Place::label.
  CallSite late_for;  // The call that the process reached late.
  std::array<Cost, kRemoteWaitKinds> costs;  // By the kind of wait.
};

struct JobDelays {
  struct Process {
    std::array<WideInt, kRemoteWaitKinds> waited_ns = {};
    // The process's work time by Place::label.
    absl::flat_hash_map<format::NameId, int64_t> work_ns;
    // The time that its host threads spent working, and in calls that
    // communicate or block.
    int64_t host_work_ns = 0;
    int64_t host_blocked_ns = 0;
  };

  std::vector<Delay> delays;
  std::vector<Process> processes;
};

// Runs the delay analysis. JobGraph::Connect() must have been called.
JobDelays FindDelays(JobGraph& graph);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_DELAYS_H_
