// Handles GPUs that several processes of a job use, recognized by their UUIDs.
// A process's trace lacks the others' work, so AnalysisPass reads such a job
// three times: to detect the sharing, to collect the work on those GPUs, and to
// run the analyzers again with that knowledge.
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

// The combined activity of all processes on one GPU.
struct SharedGpu {
  // An interval during which the same kinds of work run. In a SharedGpu, its
  // times are Unix times.
  struct Interval {
    int64_t from_ns;
    int64_t to_ns;
    WorkKinds running;
    bool is_known;  // False for a gap that may hide unrecorded work.
  };

  // Returns the end of the last busy or unknown interval that began before
  // `unix_ns`, or INT64_MIN if there is none.
  [[nodiscard]] int64_t BusyUntil(int64_t unix_ns) const;

  std::vector<Interval> intervals;  // In time order, and disjoint.
  uint64_t processes = 0;
  // Identifies the process that started first. Only that process reports on the
  // GPU, so that it is counted once.
  std::string reporter;
};

// All shared GPUs of a job.
struct SharedGpus {
  // Reads the job to collect the activity of the GPUs with these UUIDs.
  static absl::StatusOr<SharedGpus> Read(const reader::JobRequest& request,
                                         const Filter& filter,
                                         const std::set<std::string>& uuids);

  std::map<std::string, SharedGpu> by_uuid;
};

// In the first of the three passes over the job, this tracker detects shared
// GPUs. In the last pass, it looks them up in Filter::shared_gpus. Get it with
// context.Use<GpuSharing>().
class GpuSharing final : public JobTracker {
 public:
  explicit GpuSharing(const ProcessContext& context) : context_(context) {}

  // Returns the GPUs on which more than one process ran work. Call it after
  // merging.
  [[nodiscard]] std::set<std::string> SharedUuids() const;

  // Returns null if this process has the GPU to itself, and in the first pass.
  [[nodiscard]] const SharedGpu* Find(uint32_t device) const {
    const auto found = devices_.find(device);
    return found == devices_.end() ? nullptr : found->second;
  }
  // Whether this process is the one that reports on the GPU (see
  // SharedGpu::reporter). Always true for a GPU that is not shared.
  [[nodiscard]] bool Reports(uint32_t device) const;

  void OnGpuWork(const reader::GpuWork& work) override;
  void Merge(GpuSharing& later);
  void Serialize(reader::Archive& archive) override { archive(processes_); }

 private:
  const ProcessContext& context_;
  // The GPUs that have run work. The value is null unless the GPU is shared.
  std::map<uint32_t, const SharedGpu*> devices_;
  std::map<std::string, uint64_t> processes_;  // Process counts, by UUID.
};

// Like GpuUse, but counts each physical GPU once. A shared GPU appears only in
// the process that reports on it, with the work of all processes. Its intervals
// are published when that process ends. Get it with
// context.Use<PhysicalGpuUse>().
class PhysicalGpuUse final : public reader::Visitor {
 public:
  struct Gpu {
    BusyTimes times;
    uint64_t processes = 1;  // How many processes used the GPU.
  };

  explicit PhysicalGpuUse(ProcessContext& context);

  // See the methods of the same names in GpuUse.
  void Subscribe(GpuUse::OnInterval subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  void SubscribeToUnknown(GpuUse::OnInterval subscriber) {
    unknown_subscribers_.push_back(std::move(subscriber));
  }

  // The GPUs that this process reports on. Valid after EndProcess().
  [[nodiscard]] const std::map<uint32_t, Gpu>& gpus() const { return gpus_; }

  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  void Publish(uint32_t device, const SharedGpu::Interval& interval) const;

  const ProcessContext& context_;
  const GpuSharing& sharing_;
  GpuUse& process_use_;
  std::map<uint32_t, Gpu> gpus_;
  std::vector<GpuUse::OnInterval> subscribers_;
  std::vector<GpuUse::OnInterval> unknown_subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SHARED_GPUS_H_
