// Summarizes the load of each rank and GPU, and finds the straggler that the
// others wait for. The `ranks` report and the `straggler` rule use it.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_RANK_LOADS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_RANK_LOADS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/process_context.h"
#include "analysis/trackers/gpu_use.h"

namespace gpuprof::analysis {

// The load of one process on one GPU: how long it computed and communicated
// there, and how long its steps took. A process without GPU work has a single
// RankLoad, whose `device` and `times` are unset.
struct RankLoad {
  void Serialize(auto& archive) {
    archive(process, device, times, comm_kernels, steps, steps_ns);
  }

  format::Process process;
  uint32_t device = format::kNoId;
  std::optional<BusyTimes> times;
  uint64_t comm_kernels = 0;  // The number of communication kernels.
  // The number of steps (iterations of the main loop) that the process
  // completed, and their total duration.
  uint64_t steps = 0;
  int64_t steps_ns = 0;
};

// The tracker that collects the loads of one process. Get it with
// context.Use<RankLoads>(), gather the results of Get() over the job, and pass
// them to Straggler::Find().
class RankLoads final : public reader::Visitor {
 public:
  explicit RankLoads(ProcessContext& context);

  // Returns the loads, or none if the process recorded only sums instead of
  // individual events. Call it from EndProcess() or later.
  [[nodiscard]] std::vector<RankLoad> Get() const;

  void OnGpuWork(const reader::GpuWork& work) override;

 private:
  const ProcessContext& context_;
  const GpuUse& use_;
  std::map<uint32_t, uint64_t> comm_kernels_;  // By GPU.
  uint64_t steps_ = 0;
  int64_t steps_ns_ = 0;
};

// The RankLoad, and so the rank and GPU, that delays the rest of the job.
struct Straggler {
  // Compares the loads by communication time if there is any, else by compute
  // time, else by step time. Returns nullopt if no load stands out. An error
  // explains to the user why the loads cannot be compared.
  static absl::StatusOr<std::optional<Straggler>> Find(
      const std::vector<RankLoad>& loads);

  size_t index = 0;  // In `loads`.
  // Whether the others waited for the straggler in NCCL kernels.
  bool by_communication = false;
  // How long each of the loads was delayed, or nullopt if it was not compared.
  std::vector<std::optional<int64_t>> waits_ns;
  std::string evidence;  // A sentence for the user.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_RANK_LOADS_H_
