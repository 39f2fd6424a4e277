// GPUs that several processes of a job use, as their UUIDs show. No process
// sees the others' work, so the job is read once more to put it together.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_SHARED_GPUS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_SHARED_GPUS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/trackers/gpu_use.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

struct SharedGpu {
  // Its times are Unix times.
  struct Interval {
    int64_t from_ns;
    int64_t to_ns;
    Running running;
    bool is_known;  // False for a gap in which work may be missing.
  };

  // When the last work that began before `unix_ns` ended, or INT64_MIN.
  [[nodiscard]] int64_t BusyUntil(int64_t unix_ns) const;

  // All processes' work. The stretches are in order and do not overlap.
  std::vector<Interval> stretches;
  uint64_t processes = 0;
  // The process that started first. It reports on the GPU for them all.
  std::string reporter;
};

struct SharedGpus {
  static absl::StatusOr<SharedGpus> Read(const reader::JobRequest& request,
                                         const Filter& filter,
                                         const std::set<std::string>& uuids);

  std::map<std::string, SharedGpu> by_uuid;
};

// Finds the shared GPUs in the first reading, and looks them up in the last.
class GpuSharing final : public JobTracker {
 public:
  explicit GpuSharing(const ProcessContext& context) : context_(context) {}

  // After the merging.
  [[nodiscard]] std::set<std::string> SharedUuids() const;

  // Null if this process has the GPU to itself.
  [[nodiscard]] const SharedGpu* Find(uint32_t device) const {
    const auto found = devices_.find(device);
    return found == devices_.end() ? nullptr : found->second;
  }
  // Whether this process is the one that reports on the GPU.
  [[nodiscard]] bool Reports(uint32_t device) const;

  void OnGpuWork(const reader::GpuWork& work) override;
  void Merge(GpuSharing& later);
  void Serialize(reader::Archive& archive) override { archive(processes_); }

 private:
  const ProcessContext& context_;
  std::map<uint32_t, const SharedGpu*> devices_;  // Those that have had work.
  std::map<std::string, uint64_t> processes_;     // By UUID.
};

// As GpuUse, but of each physical GPU: a shared one is told with all processes'
// work to the one process that reports on it, at its end.
class PhysicalGpuUse final : public reader::Visitor {
 public:
  struct Gpu {
    BusyTimes times;
    uint64_t processes = 1;
  };

  explicit PhysicalGpuUse(ProcessContext& context);

  void Subscribe(GpuUse::OnStretch subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  void SubscribeToUnknown(GpuUse::OnStretch subscriber) {
    unknown_subscribers_.push_back(std::move(subscriber));
  }

  // After the process's end.
  [[nodiscard]] const std::map<uint32_t, Gpu>& gpus() const { return gpus_; }

  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  void Publish(uint32_t device, const SharedGpu::Interval& stretch) const;

  const ProcessContext& context_;
  const GpuSharing& sharing_;
  GpuUse& own_;
  std::map<uint32_t, Gpu> gpus_;
  std::vector<GpuUse::OnStretch> subscribers_;
  std::vector<GpuUse::OnStretch> unknown_subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SHARED_GPUS_H_
