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

// The key by which time on the path is summed: the process, the kind of time,
// and the scope or kernel.
struct JobPathPart {
  auto operator<=>(const JobPathPart&) const = default;

  uint32_t process;  // An index into JobGraph::processes().
  bool is_stream;
  Interval::Kind kind;
  // On a thread, Place::label. On a stream, the name of the work, or kNoId for
  // the time between two pieces of work.
  format::NameId name;
};

// Returns the path's time by part. With `step`, only the part of the path in
// that step counts. `graph` must be connected (JobGraph::Connect()).
absl::StatusOr<std::map<JobPathPart, int64_t>> FindJobPath(
    JobGraph& graph, std::optional<int64_t> step);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_JOB_PATH_H_
