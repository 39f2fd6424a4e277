// The report `samples-idle`: the CPU stack samples that were taken while a GPU
// was idle. A row is one function and thread role: either the thread that
// launched the work that ended the gap (the idle interval), or any other
// thread.
//
// Samples that arrive while a GPU is idle are held in Device::gap_samples. When
// the GPU's next work arrives, IdleGaps first calls OnGap(), which counts them.
// OnGpuWork() then discards them, even if IdleGaps reported no gap.
#include <array>
#include <map>
#include <utility>

#include "analysis/reports/all.h"
#include "analysis/totals/sample_tree.h"
#include "analysis/trackers/idle_gaps.h"

namespace gpuprof::analysis {
namespace {

class SamplesWhileIdle final : public Report {
 public:
  explicit SamplesWhileIdle(ProcessContext& context) : Report(context) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { OnGap(gap); });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!WantsDevice(work.stream_id.device)) return;
    Device& device = devices_[work.stream_id.device];
    device.busy_until_ns = std::max(device.busy_until_ns, work.span.end_ns());
    device.gap_samples.clear();
  }

  // Recording was stopped or part of the trace is missing, so it is unknown
  // whether a GPU is idle until its next work.
  void OnBreak() override { devices_.clear(); }

  void OnStackSample(const format::StackSample& sample) override {
    if (!WantsTime(sample.span.start_ns)) return;
    for (auto& [id, device] : devices_) {
      if (sample.span.start_ns < device.busy_until_ns) continue;
      // The thread's role is known only when the gap ends. So add the sample's
      // call stack to the call trees of both roles, without a count. Both trees
      // get the same stacks in the same order, so one node number is valid in
      // either.
      trees_[kOthers].NodeOf(sample);
      device.gap_samples[{sample.tid, trees_[kLauncher].NodeOf(sample)}] +=
          SampleCount::Of(sample);
    }
  }

  void Merge(SamplesWhileIdle& later) {
    for (const ThreadRole role : {kLauncher, kOthers}) {
      trees_[role] += later.trees_[role];
    }
  }

  void Serialize(reader::Archive& archive) override {
    archive(trees_[kLauncher], trees_[kOthers]);
  }

  Table Finish() override {
    Table table = trees_[kLauncher].Flat(names());
    table.title = "CPU samples while a GPU was idle";
    table.columns.push_back({"thread_role", Unit::kText, "Thread"});
    for (Row& row : table.rows) row.emplace_back(std::string("launching"));
    for (Row& row : trees_[kOthers].Flat(names()).rows) {
      row.emplace_back(std::string("other"));
      table.rows.push_back(std::move(row));
    }
    table.top_rows_by = "self_samples";
    table.notes.emplace_back(
        "The launching thread launched the work that ended the gap. "
        "Percentages are per thread role.");
    table.notes.emplace_back("A sample counts once for each idle GPU.");
    return table;
  }

 private:
  enum ThreadRole : uint8_t { kLauncher, kOthers };
  struct Device {
    int64_t busy_until_ns = INT64_MIN;
    // The samples since `busy_until_ns`, by thread id and tree node.
    std::map<std::pair<uint32_t, uint32_t>, SampleCount> gap_samples;
  };

  // Adds the samples of a gap that has just ended to the tree of their role.
  void OnGap(const Gap& gap) {
    const format::ApiCall* launch = gap.next.launch;
    const Device& device = devices_[gap.next.stream_id.device];
    for (const auto& [key, count] : device.gap_samples) {
      const auto [tid, node] = key;
      trees_[launch != nullptr && launch->tid == tid ? kLauncher : kOthers].Add(
          node, count);
    }
  }

  std::map<uint32_t, Device> devices_;
  std::array<SampleTree, 2> trees_;  // Indexed by ThreadRole.
};

}  // namespace

const ReportKind kSamplesIdle = {"samples-idle",
                                 "the functions that ran while a GPU was idle",
                                 FactoryOf<SamplesWhileIdle>()};

}  // namespace gpuprof::analysis
