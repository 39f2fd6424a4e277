// Appends places (paths of nested scopes) and intervals to a ProcessLanes, one
// process's part of the job's dependency graph (lanes.h). A lane is a host
// thread or a GPU stream. LaneBuilder uses this class for the threads, and
// StreamLanes for the streams.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_LANE_WRITER_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_LANE_WRITER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/graph/lanes.h"
#include "analysis/trackers/host_tracker.h"

namespace gpuprof::analysis {

// Methods take times on the trace's clock.
class LaneWriter {
 public:
  explicit LaneWriter(ProcessContext& context);

  // These return the place inside `parent`, and add it if it is new: ScopeIn()
  // for a scope, CallIn() for a communication or blocking call, and CodeIn()
  // for GPU work or a sampled function.
  uint32_t ScopeIn(uint32_t parent, format::NameId name);
  uint32_t CallIn(uint32_t parent, format::NameId name);
  uint32_t CodeIn(uint32_t parent, format::NameId name);

  // When the run began: the start of the recording, or the time of Restart().
  [[nodiscard]] int64_t start_ns() const { return start_ns_; }
  // Adds a lane that begins at `begin_ns`, and returns its index.
  uint32_t AddLane(bool is_stream, uint32_t key, int64_t begin_ns);
  // Extends a lane to `end_ns`. Does nothing if it is that long already.
  void Append(uint32_t lane, Interval::Kind kind, int64_t end_ns,
              uint32_t place, uint32_t period) {
    Lane& to = lanes_.lanes[lane];
    if (end_ns + shift_ns_ <= to.end_ns) return;
    to.end_ns = end_ns + shift_ns_;
    to.intervals.Add(Interval::Of(kind, to.end_ns, place, period));
  }
  // Like Append(), for an interval that waits for `sources`. The interval may
  // have zero length.
  void AppendWait(uint32_t lane, absl::Span<const LanePoint> sources,
                  int64_t end_ns, uint32_t place, uint32_t period);
  // Discards all intervals, so that the lanes begin at `begin_ns`.
  void Restart(int64_t begin_ns);

  [[nodiscard]] int64_t EndOf(uint32_t lane) const {
    return lanes_.lanes[lane].end_ns - shift_ns_;
  }
  // The clock offset: time in lanes() = time in the trace + shift_ns().
  [[nodiscard]] int64_t shift_ns() const { return shift_ns_; }
  ProcessLanes& lanes() { return lanes_; }

 private:
  // Returns the child of `parent` with that name, and whether it is new.
  std::pair<uint32_t, bool> ChildOf(uint32_t parent, format::NameId name);

  const reader::NameTable& names_;
  const HostTracker& host_;
  int64_t shift_ns_;
  int64_t start_ns_;
  ProcessLanes lanes_;
  std::vector<Site> sites_ = {Site()};  // One for each place.
  absl::flat_hash_map<std::pair<uint32_t, format::NameId>, uint32_t> children_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_LANE_WRITER_H_
