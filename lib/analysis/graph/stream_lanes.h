// Builds the lanes of a process's GPU streams, their sequences of intervals in
// the job's dependency graph (lanes.h). It also works out what each launch and
// each blocking API call depends on. LaneBuilder owns it.
//
// Traces seldom say which stream or event a call waited for. So a waiting call
// is assumed to depend on all work that was launched before the call and had
// ended when the call returned. This may add false dependencies, which make a
// predicted gain too small rather than too large.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_STREAM_LANES_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_STREAM_LANES_H_

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "analysis/graph/lane_writer.h"
#include "analysis/names/call_kind.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

class StreamLanes {
 public:
  using Sources = absl::InlinedVector<LanePoint, 2>;
  // Where a launch was made: the launching thread's lane, its Place (path of
  // nested scopes), and the period (part of the run, such as a step).
  struct Origin {
    uint32_t lane = 0;
    uint32_t place = 0;
    uint32_t period = 0;
  };

  StreamLanes(ProcessContext& context, LaneWriter& writer);

  // Notes an API call and the work that it launched. Returns the ends of the
  // GPU work that the call waited for.
  Sources AddCall(const format::ApiCall& call,
                  absl::Span<const reader::LaunchedWork> launched,
                  const Origin& origin);
  // Appends work to its stream. `period` is used if its launch is unknown.
  void AddWork(const reader::GpuWork& work, uint32_t period);

 private:
  struct Stream {
    uint32_t lane = 0;
    // The end times of the work that has been launched, and that no blocking
    // call has waited for yet. Only the latest are kept.
    std::deque<int64_t> ends_ns;
    // The value of `stream_waits_` at the latest launch into this stream.
    uint64_t stream_waits = 0;
  };
  // A launch whose work has not all arrived at AddWork().
  struct Launch {
    Origin origin;
    Sources sources;
    size_t pending = 0;
  };

  Stream& StreamOf(uint32_t device, uint32_t stream, int64_t time_ns);
  void AddLaunch(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched,
                 const Origin& origin);
  // If the launch blocked because the driver's launch queue was full, returns
  // the end of the work that it waited for. Otherwise returns no sources.
  Sources FullQueueSources(const format::ApiCall& call,
                           const reader::LaunchedWork& work);

  ProcessContext& context_;
  LaneWriter& writer_;
  NameCache<CallKind> call_kinds_;
  NameCache<bool> is_stream_wait_;
  std::map<uint32_t, Stream> streams_;             // By StreamKey().
  absl::flat_hash_map<int64_t, Launch> launches_;  // By correlation id.
  uint64_t stream_waits_ = 0;  // The calls of cudaStreamWaitEvent so far.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_STREAM_LANES_H_
