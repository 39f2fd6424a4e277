// The critical path of a job: the chain of work, across ranks and GPU streams,
// that never waited and so determined when the job ended.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_JOB_PATH_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_JOB_PATH_H_

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "analysis/graph/job_graph.h"

namespace gpuprof::analysis {

// One row of the result: all the time that the path spent in one scope or
// kernel of one process, in one kind of activity.
struct JobPathPart {
  auto operator<=>(const JobPathPart&) const = default;

  uint32_t process;  // An index into JobGraph::processes().
  bool is_stream;    // The time is on a GPU stream, and not on a host thread.
  Interval::Kind kind;  // Working, communicating or blocked; see lanes.h.
  // On a thread, the communication call, or else the innermost scope. On a
  // stream, the kernel or copy, or kNoId for the gap between two of them.
  format::NameId name;
};

// Returns the nanoseconds that the path spent in each row. With `step`, only
// the time in that iteration of the program's main loop counts. Call
// graph.Connect() first, which adds the dependencies between ranks.
absl::StatusOr<std::map<JobPathPart, int64_t>> FindJobPath(
    JobGraph& graph, std::optional<int64_t> step);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_JOB_PATH_H_
