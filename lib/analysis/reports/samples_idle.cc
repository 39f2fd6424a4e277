// The functions that the host ran while a GPU had nothing to run.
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
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { Blame(gap); });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!WantsDevice(work.place.device)) return;
    Device& device = devices_[work.place.device];
    device.busy_until_ns = std::max(device.busy_until_ns, work.span.end_ns());
    device.meanwhile.clear();
  }

  void OnBreak() override { devices_.clear(); }

  void OnStackSample(const format::StackSample& sample) override {
    if (!WantsTime(sample.span.start_ns)) return;
    for (auto& [id, device] : devices_) {
      if (sample.span.start_ns < device.busy_until_ns) continue;
      // Both trees get each path, and so number it alike.
      trees_[kOthers].NodeOf(sample);
      device.meanwhile[{sample.tid, trees_[kLauncher].NodeOf(sample)}] +=
          SampleCount::Of(sample);
    }
  }

  void Merge(SamplesWhileIdle& later) {
    for (const Who who : {kLauncher, kOthers}) {
      trees_[who] += later.trees_[who];
    }
  }

  void Serialize(reader::Archive& archive) override {
    archive(trees_[kLauncher], trees_[kOthers]);
  }

  Table Finish() override {
    Table table = trees_[kLauncher].Flat(names());
    table.title = "What the host ran while a GPU had nothing to run";
    table.columns.push_back({"thread_role", Unit::kText, "Thread"});
    for (Row& row : table.rows) row.emplace_back(std::string("launching"));
    for (Row& row : trees_[kOthers].Flat(names()).rows) {
      row.emplace_back(std::string("other"));
      table.rows.push_back(std::move(row));
    }
    table.first_by = "self_samples";
    table.notes.emplace_back(
        "The launching thread is the one whose work ended the gap. Shares are "
        "of each kind of thread.");
    table.notes.emplace_back("A sample counts once for each idle GPU.");
    return table;
  }

 private:
  enum Who : uint8_t { kLauncher, kOthers };
  struct Device {
    int64_t busy_until_ns = INT64_MIN;
    std::map<std::pair<uint32_t, uint32_t>, SampleCount> meanwhile;
  };

  void Blame(const Gap& gap) {
    const format::ApiCall* launch = gap.next.launch;
    for (const auto& [key, count] : devices_[gap.next.place.device].meanwhile) {
      const auto [tid, node] = key;
      trees_[launch != nullptr && launch->tid == tid ? kLauncher : kOthers].Add(
          node, count);
    }
  }

  std::map<uint32_t, Device> devices_;
  std::array<SampleTree, 2> trees_;
};

}  // namespace

const ReportKind kSamplesIdle = {"samples-idle",
                                 "the functions that ran while a GPU was idle",
                                 FactoryOf<SamplesWhileIdle>()};

}  // namespace gpuprof::analysis
