// Aggregates the telemetry samples of each physical GPU and each host over a
// whole job, for the telemetry reports and rules. Where several processes
// sampled the same GPU or host at the same time, that time counts once.
//
// Telemetry is periodic samples of power, clocks, utilization and so on. A
// physical GPU is a device as NVML numbers it, which can differ from CUDA's
// numbering in each process.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_PHYSICAL_GPUS_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_PHYSICAL_GPUS_H_

#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/framework/process_context.h"
#include "analysis/framework/table.h"
#include "common/format/telemetry.h"

namespace gpuprof::analysis {

// Identifies a physical GPU across processes: the host name, and the GPU's UUID
// or, if that is unknown, its index. The second string is empty for the host's
// own telemetry.
using GpuKey = std::pair<std::string, std::string>;

// Returns whether --device selects the GPU. The flag is matched against the
// GPU's CUDA device numbers, or its NVML index if it has none.
bool WantsPhysicalGpu(const Filter& filter, const format::PhysicalGpu& gpu);
// Returns the table unit in which the metric is displayed.
Unit UnitOf(format::Metric metric);

// The count, sum and range of one metric's samples.
struct RunningStats {
  void Serialize(auto& archive) { archive(count, sum, min, max); }

  void Add(double value);
  // Merges another process's samples, with their count and sum scaled by
  // `fraction` = (their time that is not yet covered) / (all their time).
  void Add(const RunningStats& other, double fraction);

  double count = 0;
  double sum = 0;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
};

// The aggregated telemetry of one physical GPU, or of one host.
struct PhysicalGpuTotals {
  // One sample, or several consecutive samples that were coalesced.
  struct Interval {
    void Serialize(auto& archive) {
      archive(from_ns, to_ns, sampled_ns, metered_ns, joules);
    }

    int64_t from_ns = 0;  // Unix time, like `to_ns`.
    int64_t to_ns = 0;
    double sampled_ns = 0;  // The time that samples cover.
    double metered_ns = 0;  // The part of `sampled_ns` with known energy.
    double joules = 0;
  };

  void Serialize(reader::Archive& archive);
  // `from_ns` is the Unix time at which the sample's span starts.
  void Add(const format::Sample& sample, int64_t from_ns);
  // Merges another process's totals for the same GPU or host.
  void Add(const PhysicalGpuTotals& other);

  // These three return null or nullopt if the metric has no samples. `link`
  // selects one NVLink.
  [[nodiscard]] const RunningStats* StatsOf(
      format::Metric metric, uint32_t link = format::kNoId) const;
  [[nodiscard]] std::optional<double> Mean(format::Metric metric,
                                           uint32_t link = format::kNoId) const;
  [[nodiscard]] std::optional<double> Max(format::Metric metric,
                                          uint32_t link = format::kNoId) const;
  // Returns the sum of all intervals, from the first sample to the last.
  [[nodiscard]] Interval Coverage() const;
  // Returns a label such as "GPU 3 of node7".
  [[nodiscard]] std::string Title() const;
  // Returns the warning for a GPU that the driver can no longer reach.
  [[nodiscard]] std::string LostGpuWarning() const;

  std::string host;
  format::PhysicalGpu info;
  std::set<uint32_t> ranks;  // The ranks that took samples.
  uint32_t processes = 1;
  double samples = 0;  // Can be fractional after merging.
  // By metric and NVLink number, which is kNoId for all other metrics.
  std::map<std::pair<format::Metric, uint32_t>, RunningStats> metrics;
  std::vector<Interval> intervals;  // Sorted and disjoint.
  // Xid errors, the faults that the driver reported, as Unix time and error
  // code.
  std::set<std::pair<int64_t, int64_t>> xids;
  RunningStats busy_clock;  // The SM clock at utilization >= 50%.
  // Busy time x (1 - SM clock / maximum SM clock), over the throttled samples.
  double throttling_cost_ns = 0;
};

// Collects a PhysicalGpuTotals for each GPU and host of the job. Get it with
// context.Use<PhysicalGpus>().
class PhysicalGpus final : public JobTracker {
 public:
  explicit PhysicalGpus(const ProcessContext& context) : context_(context) {}

  // Holds this process's GPUs and host after EndProcess(), and the whole job's
  // after merging.
  [[nodiscard]] const std::map<GpuKey, PhysicalGpuTotals>& totals() const {
    return totals_;
  }
  // Returns the GPUs without the hosts, sorted by host name and index.
  [[nodiscard]] std::vector<const PhysicalGpuTotals*> Gpus() const;
  // Returns the key of this process's GPU with the given NVML index, or null if
  // the GPU is excluded by --device or has no samples. Valid after
  // EndProcess().
  [[nodiscard]] const GpuKey* KeyOf(uint32_t index) const;

  void OnPhysicalGpu(const format::PhysicalGpu& gpu) override;
  void OnSample(const format::Sample& sample) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(PhysicalGpus& later);
  void Serialize(reader::Archive& archive) override { archive(totals_); }

 private:
  const ProcessContext& context_;
  std::map<uint32_t, PhysicalGpuTotals> by_index_;  // Until EndProcess().
  std::map<uint32_t, GpuKey> keys_;
  std::map<GpuKey, PhysicalGpuTotals> totals_;
};

// The columns that identify a row's GPU, and their cells. `gpus` comes from
// Gpus(). The terminal shows the host only if there are several.
std::vector<Column> GpuColumns(
    const std::vector<const PhysicalGpuTotals*>& gpus);
Row GpuCells(const PhysicalGpuTotals& gpu);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_PHYSICAL_GPUS_H_
