// Finds a job's critical path in two passes over its dependency graph, in which
// a lane is a host thread or a GPU stream. A forward pass records every wait
// and what ended it. A backward walk then starts at the end of the job, and at
// each wait jumps to the lane that was waited for.
#include "analysis/graph/job_path.h"

#include <algorithm>

#include "analysis/graph/sweep.h"

namespace gpuprof::analysis {
namespace {

// A wait, from which the path continues backwards on another lane.
struct Jump {
  int64_t end_ns = 0;
  int64_t ready_ns = 0;
  LanePoint source;
};

struct JumpRecorder final : SweepObserver {
  void OnWait(const Wait& wait) override {
    if (wait.waited_ns() == 0) return;
    jumps[wait.lane].Add({wait.end_ns, wait.last.ready_ns, wait.last.source});
  }

  std::vector<SpillVector<Jump>> jumps;  // By lane.
};

// Reads a lane backwards. The path never returns to a later time of a lane, so
// each record is read once.
class BackwardCursor {
 public:
  BackwardCursor(const Lane& lane, const SpillVector<Jump>& jumps)
      : lane_(&lane),
        records_(lane.intervals),
        jumps_(jumps),
        next_record_(lane.intervals.size()),
        next_jump_(jumps.size()) {
    earlier_ = ReadEarlier();
  }

  // Moves to the last interval that begins before `time_ns`, and before the
  // current one. Returns false if there is none.
  bool MoveBefore(int64_t time_ns) {
    while (earlier_) {
      interval_ = *earlier_;
      earlier_ = ReadEarlier();
      if (begin_ns() < time_ns) return true;
    }
    return false;
  }
  [[nodiscard]] const Interval& interval() const { return interval_; }
  [[nodiscard]] int64_t begin_ns() const {
    return earlier_ ? earlier_->end_ns : lane_->begin_ns;
  }
  // Returns the wait that ends in the current interval, if there is one.
  std::optional<Jump> TakeJump() {
    while (next_jump_ > 0 && jumps_[next_jump_ - 1].end_ns > begin_ns()) {
      const Jump jump = jumps_[--next_jump_];
      if (jump.end_ns <= interval_.end_ns) return jump;
    }
    return std::nullopt;
  }

 private:
  std::optional<Interval> ReadEarlier() {
    while (next_record_ > 0) {
      const Interval record = records_[--next_record_];
      if (record.kind() != Interval::kSource) return record;
    }
    return std::exchange(is_at_start_, true) ? std::nullopt : lane_->late_start;
  }

  const Lane* lane_;
  SpillVector<Interval>::Reader records_;
  SpillVector<Jump>::Reader jumps_;
  size_t next_record_;
  size_t next_jump_;
  bool is_at_start_ = false;
  Interval interval_;
  std::optional<Interval> earlier_;
};

}  // namespace

absl::StatusOr<std::map<JobPathPart, int64_t>> FindJobPath(
    JobGraph& graph, std::optional<int64_t> step) {
  JumpRecorder recorder;
  recorder.jumps.resize(graph.lanes().size());
  Sweep(graph, recorder);
  std::vector<BackwardCursor> cursors;
  for (size_t lane = 0; lane < graph.lanes().size(); ++lane) {
    recorder.jumps[lane].Seal();
    cursors.emplace_back(*graph.lanes()[lane].lane, recorder.jumps[lane]);
  }
  std::map<JobPathPart, int64_t> times;
  LanePoint at =
      std::ranges::max(graph.EndPoints(), {}, [&](const LanePoint& point) {
        return graph.JobTime(graph.lanes()[point.lane].process, point.time_ns);
      });
  while (cursors[at.lane].MoveBefore(at.time_ns)) {
    BackwardCursor& cursor = cursors[at.lane];
    const Interval& interval = cursor.interval();
    const auto& [process, lane] = graph.lanes()[at.lane];
    const Place& place = graph.processes()[process].places[interval.place];
    const std::optional<Jump> jump = cursor.TakeJump();
    const int64_t ns = std::min(at.time_ns, interval.end_ns) -
                       (jump ? jump->ready_ns : cursor.begin_ns());
    if (ns > 0 && interval.kind() != Interval::kExcluded &&
        (!step || interval.period() == kFirstStepPeriod + *step)) {
      times[{process, lane->is_stream, interval.kind(),
             lane->is_stream ? place.name : place.label}] += ns;
    }
    at = jump ? jump->source : LanePoint{at.lane, cursor.begin_ns()};
  }
  absl::Status status = graph.status();
  for (const auto& jumps : recorder.jumps) status.Update(jumps.status());
  if (!status.ok()) return status;
  return times;
}

}  // namespace gpuprof::analysis
