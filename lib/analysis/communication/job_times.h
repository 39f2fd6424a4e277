// How each process divided its time, between MPI_Init and MPI_Finalize or
// inside the scope of the filter.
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

struct ProcessTimes {
  struct Gpu {
    void Serialize(auto& archive) { archive(compute_ns, busy_ns, span_ns); }

    int64_t compute_ns = 0;
    int64_t busy_ns = 0;
    int64_t span_ns = 0;
  };

  void Serialize(auto& archive) {
    archive(rank, elapsed_ns, mpi_ns, threads, useful_ns, gpu_calls_ns, gpus,
            uses_gpus, incomplete, totals_only, world_size, lacks_time,
            lacks_gpu_time);
  }

  std::optional<uint32_t> rank;
  int64_t elapsed_ns = 0;
  // Of the thread that has the most. Nothing for a process without MPI.
  std::optional<int64_t> mpi_ns;
  uint32_t threads = 0;   // Of OpenMP. Zero without it, or where not known.
  int64_t useful_ns = 0;  // Of them all.
  int64_t gpu_calls_ns = 0;
  // A shared GPU is here for only one of its processes, with the work of all.
  std::map<uint32_t, Gpu> gpus;
  bool uses_gpus = false;
  bool incomplete = false;  // Calls may be missing.
  bool totals_only = false;
  std::optional<uint32_t> world_size;
  // Its trace lacks a stretch that those of other ranks may have.
  bool lacks_time = false;
  bool lacks_gpu_time = false;  // GPU work may be missing for over 1% of it.
};

class JobTimes final : public JobTracker {
 public:
  explicit JobTimes(ProcessContext& context);

  // After the merging. It leaves out processes that never were in the scope.
  [[nodiscard]] const std::vector<ProcessTimes>& processes() const {
    return processes_;
  }

  // During the reading: how much of this time counts, as far as is known yet.
  [[nodiscard]] int64_t MeasuredPart(int64_t from_ns, int64_t to_ns) const {
    return region_.Overlap(from_ns, to_ns);
  }

  // Those whose totals do not tell.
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
  enum Use : uint8_t {
    kMpi,
    kGpuCalls,
    kParallel,
    kInTeam,
    kOpenMpWait,
    kUses,
    kInit,
    kFinalize
  };
  struct Spent {
    uint32_t tid;
    Use use;
    int64_t from_ns;
    int64_t to_ns;
  };

  [[nodiscard]] Use UseOf(format::NameId name) const;
  void NoteMpi(uint32_t tid, format::NameId call, int64_t from_ns,
               int64_t to_ns);
  void FollowScope(uint32_t tid, const reader::ThreadEvent& event);
  void HoldLonger(const Spent& spent);
  // Counts what ended by then. The region must be known that far.
  void Settle(std::vector<Spent>& held, int64_t time_ns);
  [[nodiscard]] int64_t Most(Use use) const;
  [[nodiscard]] int64_t Sum(Use use) const;

  const ProcessContext& context_;
  const std::string& scope_;
  CommCalls& calls_;
  NameCache<Use> uses_;
  std::vector<ProcessTimes> processes_;
  uint64_t left_out_ = 0;
  std::vector<format::OpenWork> open_work_;

  // Of this process.
  ProcessTimes own_;
  IntervalSet region_;
  std::optional<uint32_t> scope_tid_;  // The first thread to enter the scope.
  size_t depth_in_scope_ = 0;
  int64_t summed_scope_ns_ = 0;
  int64_t now_ns_ = INT64_MIN;
  std::vector<Spent> held_mpi_;
  std::vector<Spent> held_longer_;  // Told before the scope's events are.
  size_t settle_at_ = 0;
  absl::flat_hash_map<uint32_t, std::array<int64_t, kUses>> by_thread_;
  absl::flat_hash_map<uint32_t, int64_t> in_gpu_call_until_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_JOB_TIMES_H_
