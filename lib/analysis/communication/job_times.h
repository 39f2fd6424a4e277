// Measures how each process divided its time among MPI, OpenMP and the GPU, as
// input for the parallel efficiency metrics in pop.h. Only the "region" counts:
// the time between MPI_Init and MPI_Finalize, within --from and --to, and
// inside the scope that --scope names.
//
// A totals-only rank records sums over about a second, called totals, instead
// of individual events. They give its time in MPI, but not by thread.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_JOB_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_JOB_TIMES_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/communication/calls.h"
#include "analysis/util/interval_set.h"

namespace gpuprof::analysis {

// The times of one process within the region.
struct ProcessTimes {
  struct Gpu {
    void Serialize(auto& archive) { archive(compute_ns, busy_ns, span_ns); }

    int64_t compute_ns = 0;  // Running compute work.
    int64_t busy_ns = 0;     // Running any work, copies and NCCL included.
    int64_t span_ns = 0;     // Busy or idle.
  };

  void Serialize(auto& archive) {
    archive(rank, elapsed_ns, mpi_ns, threads, useful_ns, gpu_calls_ns, gpus,
            uses_gpus, incomplete, totals_only, world_size, has_gaps,
            lacks_gpu_time);
  }

  std::optional<uint32_t> rank;
  int64_t elapsed_ns = 0;
  // The time in MPI of the thread that has the most, or of all threads if
  // `totals_only`. Empty for a process without MPI.
  std::optional<int64_t> mpi_ns;
  uint32_t threads = 0;      // OpenMP threads. Zero if none or unknown.
  int64_t useful_ns = 0;     // Outside MPI and OpenMP waits, over all threads.
  int64_t gpu_calls_ns = 0;  // In GPU API calls; maximum over the threads.
  // By device id. A shared GPU is listed for only one of its processes, with
  // the work of all of them.
  std::map<uint32_t, Gpu> gpus;
  bool uses_gpus = false;
  bool incomplete = false;  // Scopes were dropped, so calls may be missing.
  bool totals_only = false;
  std::optional<uint32_t> world_size;
  // The trace lacks an interval that other ranks' traces may cover.
  bool has_gaps = false;
  // GPU work may be missing for over 1% of the recorded time.
  bool lacks_gpu_time = false;
};

// Collects the ProcessTimes of every process of a job. Get it with
// context.Use<JobTimes>().
class JobTimes final : public JobTracker {
 public:
  explicit JobTimes(ProcessContext& context);

  // Valid after merging. Omits processes that never entered the scope that
  // --scope names.
  [[nodiscard]] const std::vector<ProcessTimes>& processes() const {
    return processes_;
  }

  // Returns how much of the interval lies in the region, as far as the region
  // is known yet. Call it while the process is being read.
  [[nodiscard]] int64_t MeasuredPart(int64_t from_ns, int64_t to_ns) const {
    return region_.Overlap(from_ns, to_ns);
  }

  // The number of ranks omitted because they recorded only totals, from which
  // the times in the region cannot be derived.
  [[nodiscard]] uint64_t left_out() const { return left_out_; }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override;
  void OnOpenMp(const format::Range& range,
                reader::RangeChange change) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(JobTimes& later);
  void Serialize(reader::Archive& archive) override {
    archive(processes_, left_out_);
  }

 private:
  // Time is summed per thread for the activities before kOther.
  enum Activity : uint8_t {
    kMpi,
    kGpuCalls,
    kParallel,      // An OpenMP parallel region.
    kImplicitTask,  // One thread's part in a parallel region.
    kOpenMpWait,
    kOther,
    kInit,
    kFinalize
  };
  // An interval that a thread spent on one activity.
  struct Period {
    uint32_t tid;
    Activity activity;
    int64_t from_ns;
    int64_t to_ns;
  };

  [[nodiscard]] Activity ActivityOf(format::NameId name) const;
  void OnMpiCall(uint32_t tid, format::NameId call, int64_t from_ns,
                 int64_t to_ns);
  // Opens and closes the region as `scope_tid_` enters and leaves the scope.
  void TrackScope(uint32_t tid, const reader::ThreadEvent& event);
  // Keeps `period` in `deferred_` until the region is known up to its end.
  void Defer(const Period& period);
  // Adds the periods that ended by `time_ns` to `by_thread_`, and removes them.
  // The region must be known up to that time.
  void Accumulate(std::vector<Period>& periods, int64_t time_ns);
  // The maximum and the sum, over the threads, of the time in `activity`.
  [[nodiscard]] int64_t ThreadMax(Activity activity) const;
  [[nodiscard]] int64_t ThreadSum(Activity activity) const;

  const ProcessContext& context_;
  // The latest return of an MPI call, and the latest start of an MPI call that
  // never returned.
  int64_t last_return_ns_ = INT64_MIN;
  int64_t last_open_call_ns_ = INT64_MIN;
  // The name given with --scope, or empty.
  const std::string& scope_;
  CommCalls& calls_;
  NameCache<Activity> activities_;
  std::vector<ProcessTimes> processes_;
  uint64_t left_out_ = 0;
  // Work that was not seen to end, and times in which GPU records may be
  // missing.
  std::vector<format::OpenWork> open_work_;

  // The state of the process that is being read.
  ProcessTimes times_;
  IntervalSet region_;
  std::optional<uint32_t> scope_tid_;  // The first thread to enter the scope.
  size_t depth_in_scope_ = 0;
  int64_t scope_total_ns_ = 0;  // Time in the scope, according to totals.
  int64_t now_ns_ = INT64_MIN;  // The time of the latest thread event.
  // CommCalls sees each batch of events first, so its MPI calls wait here until
  // OnThreadEvents() has updated the region.
  std::vector<Period> pending_mpi_;
  // Periods that may arrive long before the scope events that define the
  // region: OpenMP constructs, and the MPI calls of other threads.
  std::vector<Period> deferred_;
  size_t flush_at_ = 0;  // The size at which `deferred_` is next processed.
  absl::flat_hash_map<uint32_t, std::array<int64_t, kOther>> by_thread_;
  absl::flat_hash_map<uint32_t, int64_t> gpu_call_end_ns_;  // By thread.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_JOB_TIMES_H_
