// Puts the GPUs of a job side by side, and finds the one that holds up the
// rest.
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

// Of one process on one GPU, or on none.
struct RankLoad {
  void Serialize(auto& archive) {
    archive(process, device, times, comm_kernels, steps, steps_ns);
  }

  format::Process process;
  uint32_t device = format::kNoId;
  std::optional<BusyTimes> times;
  uint64_t comm_kernels = 0;
  uint64_t steps = 0;
  int64_t steps_ns = 0;
};

class RankLoads final : public reader::Visitor {
 public:
  explicit RankLoads(ProcessContext& context);

  // Call it after the reading.
  [[nodiscard]] std::vector<RankLoad> Get() const;

  void OnGpuWork(const reader::GpuWork& work) override;

 private:
  const ProcessContext& context_;
  const GpuUse& use_;
  std::map<uint32_t, uint64_t> comm_kernels_;
  uint64_t steps_ = 0;
  int64_t steps_ns_ = 0;
};

struct Straggler {
  // An error says why it cannot be told whether there is one.
  static absl::StatusOr<std::optional<Straggler>> Among(
      const std::vector<RankLoad>& loads);

  size_t index = 0;
  // Whether the others waited for it in NCCL kernels.
  bool by_communication = false;
  // How long each of the loads was held up, where that can be said.
  std::vector<std::optional<int64_t>> waits_ns;
  std::string evidence;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_RANK_LOADS_H_
