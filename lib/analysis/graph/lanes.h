// The nodes of a job's dependency graph (job_graph.h). A lane is a host thread
// or a GPU stream, stored as consecutive intervals that cover its whole time.
//
// A lane is cut, that is, its time is divided, only where another lane may
// depend on it: at a communication call, a launch, a synchronization or a step
// boundary. Between two cuts there is one interval for each path of nested
// scopes, with the total time of that path. The order of those intervals means
// nothing.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_LANES_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_LANES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "analysis/trackers/python_times.h"
#include "analysis/util/spill_vector.h"
#include "common/format/records.h"

namespace gpuprof::analysis {

// Where time was spent: a node in a process's tree of nested scopes. A leaf may
// also be a communication call, a kernel, or a function that CPU samples found
// outside any scope. The root, at index 0, has no name.
struct Place {
  void Serialize(auto& archive) {
    archive(parent, name, label, is_outside_scopes, is_on_lane, is_off_lane);
  }

  uint32_t parent = 0;  // Always a lower index.
  format::NameId name = format::kNoId;
  // The name under which ranks are compared and blamed: the innermost scope
  // that the program named, or else the operator, function or kernel. For a
  // communication call, the call. It is kNoId if there is none of these.
  format::NameId label = format::kNoId;
  // Whether it is the root, or a function or kernel directly inside the root.
  bool is_outside_scopes = false;
  // `is_on_lane`: time was spent here on a lane that is part of the graph.
  // `is_off_lane`: time was spent here on a thread that the graph leaves out
  // (see ProcessLanes::lanes). Both can be true.
  bool is_on_lane = false;
  bool is_off_lane = false;
};

// A period is the part of a run within which the ranks' times are compared. It
// is a step or, until the first step, the time between two collectives of all
// ranks. The period of a step is kFirstStepPeriod + the step's number.
inline constexpr uint32_t kFirstStepPeriod = 1U << 27;

// A part of a lane, which begins where the lane's previous interval ends.
struct Interval {
  enum Kind : uint8_t {
    kWork,      // The program's own code, or a kernel or copy.
    kTransfer,  // A call or kernel that sends, receives or completes something.
    // Time that is never blamed on a rank: a call that waits for the GPU, an
    // idle stream, or an MPI call that may wait for ranks that the trace does
    // not name.
    kBlocked,
    kExcluded,  // Not recorded, or outside --from and --to.
    // A dependency record, not a real interval. It says that the next interval
    // cannot end before the process's lane number `place` has reached the time
    // `end_ns`.
    kSource,
  };

  static Interval Of(Kind kind, int64_t end_ns, uint32_t place,
                     uint32_t period) {
    return {end_ns, place, period << 4 | kind};
  }
  [[nodiscard]] Kind kind() const {
    return static_cast<Kind>(period_and_kind & 15);
  }
  [[nodiscard]] uint32_t period() const { return period_and_kind >> 4; }
  void Serialize(auto& archive) { archive(end_ns, place, period_and_kind); }

  int64_t end_ns = 0;
  uint32_t place = 0;  // An index into ProcessLanes::places.
  // The kind is in the low 4 bits, and the period in the other 28.
  uint32_t period_and_kind = 0;
};

// Identifies a GPU stream among the streams of its process.
inline uint32_t StreamKey(uint32_t device, uint32_t stream) {
  return device << 24 ^ stream;
}

struct Lane {
  void Serialize(auto& archive) {
    archive(is_stream, key, begin_ns, end_ns, intervals);
  }

  bool is_stream = false;
  uint32_t key = 0;  // The thread id, or the StreamKey().
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  SpillVector<Interval> intervals;
  // JobGraph may put one more interval first, from the start of the job to the
  // start of this process. `begin_ns` is then the start of the job.
  std::optional<Interval> late_start;
};

// A time on a lane, on the clock of the lane's process.
struct LanePoint {
  uint32_t lane = 0;
  int64_t time_ns = 0;
};

// The lanes of one process. Times are on the clock that the process's Endpoints
// use (communication/message_matcher.h).
struct ProcessLanes {
  void Serialize(auto& archive) {
    archive(process, places, lanes, to_unix_ns, begin_ns, end_ns, excluded_ns,
            eventless_ns, main_lane, last_lane, first_step_ns, first_period,
            last_period, counted_kernels, saw_init, has_true_start, python,
            gil_holders);
  }

  format::Process process;
  std::vector<Place> places = {{.is_outside_scopes = true}};
  // The lane of a thread is empty unless the thread communicates, launches GPU
  // work or marks steps, because the trace does not show who waits for any
  // other thread. If no thread does any of these, the main thread's lane is
  // kept.
  std::vector<Lane> lanes;
  int64_t to_unix_ns = 0;  // Add it to a time to get Unix time.
  // The run: from the return of MPI_Init to the call of MPI_Finalize, or else
  // from the first interval to the last. `excluded_ns` of it was not recorded,
  // or is outside --from and --to.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  int64_t excluded_ns = 0;
  int64_t eventless_ns = 0;  // From the start of recording to `begin_ns`.
  // The first thread that communicated, launched GPU work or marked a step.
  std::optional<uint32_t> main_lane;
  // The lane on which the run ends, if it ends with MPI_Finalize or with a call
  // that never returned.
  std::optional<uint32_t> last_lane;
  std::optional<int64_t> first_step_ns;  // Empty if there are no steps.
  uint32_t first_period = 0;             // The period of the first step.
  uint32_t last_period = 0;
  // Until the trace has a step or a call of a collective of all ranks, each
  // launch of an NCCL kernel begins a period. This counts those launches.
  uint32_t counted_kernels = 0;
  // Whether the trace includes MPI_Init.
  bool saw_init = false;
  bool has_true_start = true;  // The oldest part of the trace is not missing.
  // The Python samples of the lanes' own work, by Place::label.
  std::map<format::NameId, PythonTimes> python;
  PythonTimes gil_holders;  // For the samples that waited for the GIL.
};

// Reads a lane forwards. After each call of Next() that returns true, the
// accessors describe the next interval.
class LaneCursor {
 public:
  explicit LaneCursor(const Lane& lane)
      : records_(lane.intervals),
        late_start_(lane.late_start),
        interval_{.end_ns = lane.begin_ns} {}

  bool Next() {
    begin_ns_ = interval_.end_ns;
    sources_.resize(0);
    if (late_start_) {
      interval_ = *late_start_;
      late_start_.reset();
      return true;
    }
    while (index_ < records_.size()) {
      const Interval record = records_[index_++];
      if (record.kind() != Interval::kSource) {
        interval_ = record;
        return true;
      }
      sources_.push_back({record.place, record.end_ns});
    }
    return false;
  }

  [[nodiscard]] const Interval& interval() const { return interval_; }
  [[nodiscard]] int64_t begin_ns() const { return begin_ns_; }
  [[nodiscard]] int64_t duration_ns() const {
    return interval_.end_ns - begin_ns_;
  }
  // The points on other lanes that the interval waits for, with lanes numbered
  // within the process.
  [[nodiscard]] const auto& sources() const { return sources_; }

 private:
  SpillVector<Interval>::Reader records_;
  std::optional<Interval> late_start_;
  size_t index_ = 0;
  Interval interval_;
  int64_t begin_ns_ = 0;
  absl::InlinedVector<LanePoint, 2> sources_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_LANES_H_
