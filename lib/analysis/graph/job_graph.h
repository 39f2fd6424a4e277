// The dependency graph of a job. A lane (lanes.h) holds what one host thread or
// GPU stream did, and what it waited for within its process. A link (links.h)
// says that a call had to wait for another rank.
//
// The lanes are written while the traces are read, and both lanes and links go
// to a temporary file once they are large. Each analysis of the graph is a
// sweep, one pass in time order (sweep.h), so its memory does not grow with the
// run.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_JOB_GRAPH_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_JOB_GRAPH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "analysis/graph/lane_builder.h"
#include "analysis/graph/links.h"

namespace gpuprof::analysis {

// The label of the time from the start of the job until a rank starts
// recording.
inline constexpr char kBeforeRecording[] = "(before its recording began)";

// Get it with context.Use<JobGraph>(), and call Connect() once all processes
// have been merged, before any other method. By default it holds the processes
// that are ranks of a multi-rank job, and that record individual events instead
// of only totals.
class JobGraph final : public JobTracker {
 public:
  // A lane, as numbered over the whole job.
  struct JobLane {
    uint32_t process;  // An index into processes().
    const Lane* lane;
  };

  explicit JobGraph(ProcessContext& context);

  // Adds this process even if it is not a rank. Call it before any event.
  void IncludeAnyProcess();

  // Synchronizes the clocks and finds the links, unless an earlier call did.
  void Connect();
  // An error makes all results from the graph unreliable. A sweep can cause a
  // new error, because it reads the temporary files.
  [[nodiscard]] absl::Status status() const;

  [[nodiscard]] const std::vector<ProcessLanes>& processes() const {
    return processes_;
  }
  [[nodiscard]] const std::vector<JobLane>& lanes() const { return lanes_; }
  // The job-wide number of a process's lane 0. Its other lanes follow.
  [[nodiscard]] uint32_t FirstLaneOf(uint32_t process) const {
    return first_lanes_[process];
  }
  // The rank of a process, or 0 if it has none.
  [[nodiscard]] uint32_t RankOf(uint32_t process) const {
    return processes_[process].process.rank.value_or(0);
  }
  JobLinks& links() { return links_; }
  [[nodiscard]] bool has_links() const { return links_.links.size() != 0; }
  // The estimated offsets between the ranks' clocks. Null unless two or more
  // ranks communicate through calls on the host, because NCCL kernels give no
  // information about the offsets.
  [[nodiscard]] const Clocks* host_clocks() const {
    return clocks_ && links_.uses_host_calls ? &*clocks_ : nullptr;
  }
  [[nodiscard]] const MessageMatcher& matcher() const { return matcher_; }
  [[nodiscard]] reader::NameTable& names() const { return names_; }

  // Whether all ranks are present, and nearly all operations are matched.
  [[nodiscard]] bool is_complete() const;
  // Whether all processes mark steps.
  [[nodiscard]] bool has_steps() const {
    return with_steps_ == processes_.size();
  }
  // Returns `period`, the number of a part of the run (lanes.h), or 0 if the
  // processes number their periods differently. They do if only some mark steps
  // or, for a period before the first step, if their
  // ProcessLanes::counted_kernels differ.
  [[nodiscard]] uint32_t CommonPeriodOrZero(uint32_t period) const {
    const bool is_agreed = (with_steps_ == 0 || has_steps()) &&
                           (period >= kFirstStepPeriod || has_equal_counts_);
    return is_agreed ? period : 0;
  }

  // Converts a time of a process to the job's reference clock.
  [[nodiscard]] int64_t JobTime(uint32_t process, int64_t time_ns) const;
  // The points at which the processes' runs end. The latest ends the job.
  [[nodiscard]] std::vector<LanePoint> EndPoints() const;
  // Returns how long the job took if it ended at `end_ns` on the reference
  // clock. The time counts from the earliest start of any process, and excludes
  // what was not recorded or is outside --from and --to.
  [[nodiscard]] int64_t RunTimeUntil(int64_t end_ns) const {
    return end_ns - begin_ns_ - excluded_ns_;
  }

  // The job's actual run time, as RunTimeUntil() defines it.
  [[nodiscard]] int64_t measured_ns() const { return measured_ns_; }

  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(JobGraph& later);
  void Serialize(reader::Archive& archive) override { archive(processes_); }

 private:
  void LinkRanks();
  // Extends the process's main thread back to the start of the job.
  void AddLateStart(uint32_t process);

  const ProcessContext& context_;
  reader::NameTable& names_;
  MessageMatcher& matcher_;
  LaneBuilder& builder_;
  std::vector<ProcessLanes> processes_;

  // Set by Connect().
  bool is_connected_ = false;
  std::vector<JobLane> lanes_;
  std::vector<uint32_t> first_lanes_;
  std::optional<Clocks> clocks_;
  JobLinks links_;
  size_t with_steps_ = 0;  // The number of processes that mark steps.
  int64_t begin_ns_ = 0;   // The job's start, on the reference clock.
  // Whether ProcessLanes::counted_kernels is the same in all processes.
  bool has_equal_counts_ = true;
  int64_t measured_ns_ = 0;
  int64_t excluded_ns_ = 0;  // The minimum of ProcessLanes::excluded_ns.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_JOB_GRAPH_H_
