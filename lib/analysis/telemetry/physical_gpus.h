// Sums up each GPU's and host's samples, once however many processes took them.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_PHYSICAL_GPUS_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_PHYSICAL_GPUS_H_

#include <algorithm>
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

// A host, and a GPU's UUID or else its index. Empty for the host itself.
using BoardKey = std::pair<std::string, std::string>;

bool WantsBoard(const Filter& filter, const format::PhysicalGpu& board);
Unit UnitOf(format::Metric metric);

struct RunningStats {
  void Serialize(auto& archive) { archive(count, sum, min, max); }

  void Add(double value);
  // Only `part` of its samples are of times that this has none of.
  void Add(const RunningStats& other, double part);

  double count = 0;
  double sum = 0;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
};

struct PhysicalGpuTotals {
  // Times since 1970.
  struct Interval {
    void Serialize(auto& archive) {
      archive(from_ns, to_ns, sampled_ns, metered_ns, joules);
    }

    int64_t from_ns = 0;
    int64_t to_ns = 0;
    double sampled_ns = 0;
    double metered_ns = 0;
    double joules = 0;
  };

  void Serialize(reader::Archive& archive);
  void Add(const format::Sample& sample, int64_t from_ns);
  void Add(const PhysicalGpuTotals& other);

  // Null if there is no sample.
  [[nodiscard]] const RunningStats* Of(format::Metric metric,
                                       uint32_t link = format::kNoId) const;
  [[nodiscard]] std::optional<double> Mean(format::Metric metric,
                                           uint32_t link = format::kNoId) const;
  [[nodiscard]] std::optional<double> Max(format::Metric metric,
                                          uint32_t link = format::kNoId) const;
  [[nodiscard]] Interval Whole() const;
  // As in "GPU 3 of node7".
  [[nodiscard]] std::string Title() const;
  [[nodiscard]] std::string WarningOfLoss() const;

  std::string host;
  format::PhysicalGpu board;
  std::set<uint32_t> ranks;
  uint32_t processes = 1;
  double samples = 0;
  std::map<std::pair<format::Metric, uint32_t>, RunningStats> figures;
  std::vector<Interval> stretches;             // In order, and apart.
  std::set<std::pair<int64_t, int64_t>> xids;  // Times and codes.
  RunningStats busy_clock;                     // While it was mostly in use.
  // The time in use, times what a throttled clock lacked of the highest.
  double throttling_cost_ns = 0;
};

class PhysicalGpus final : public JobTracker {
 public:
  explicit PhysicalGpus(const ProcessContext& context) : context_(context) {}

  // From the end of the process on. After the merging, of the whole job.
  [[nodiscard]] const std::map<BoardKey, PhysicalGpuTotals>& totals() const {
    return totals_;
  }
  // By host and index.
  [[nodiscard]] std::vector<const PhysicalGpuTotals*> Gpus() const;
  // Of this process. Null for one that is not wanted.
  [[nodiscard]] const BoardKey* KeyOf(uint32_t index) const;

  void OnPhysicalGpu(const format::PhysicalGpu& board) override;
  void OnSample(const format::Sample& sample) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(PhysicalGpus& later);
  void Serialize(reader::Archive& archive) override { archive(totals_); }

 private:
  const ProcessContext& context_;
  std::map<uint32_t, PhysicalGpuTotals> own_;
  std::map<uint32_t, BoardKey> keys_;
  std::map<BoardKey, PhysicalGpuTotals> totals_;
};

// The columns that say which GPU a row is about, and their cells.
std::vector<Column> GpuColumns(
    const std::vector<const PhysicalGpuTotals*>& gpus);
Row GpuCells(const PhysicalGpuTotals& gpu);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_PHYSICAL_GPUS_H_
