// The report `energy-steps`: the energy that the GPUs used during each step (an
// iteration of the main loop). A row is one step, summed over the job by
// StepEnergies, or a group of consecutive steps that are each too short to span
// kMinSamples of the periodic GPU power samples. A step's energy is the
// difference between the readings of EnergyMeter, the GPUs' cumulative energy,
// at its end and at its begin.
#include "analysis/reports/all.h"
#include "analysis/telemetry/step_energies.h"
#include "analysis/trackers/step_tracker.h"

namespace gpuprof::analysis {
namespace {

// Per process, to bound memory.
constexpr uint64_t kMaxMeteredSteps = 100'000;

// Consecutive steps that are measured together, as one row.
struct StepGroup {
  // Whether `next` follows directly, on the same number of GPUs.
  [[nodiscard]] bool Precedes(const StepGroup& next) const {
    return first + steps == next.first && gpus == next.gpus;
  }
  // `energy` is summed over the GPUs, and so is its number of samples.
  [[nodiscard]] bool is_long_enough() const {
    return energy.samples >= kMinSamples * gpus;
  }
  StepGroup& operator+=(const StepGroup& next) {
    steps += next.steps;
    energy += next.energy;
    return *this;
  }

  int64_t first;  // The number of the first step.
  int64_t steps;
  uint32_t gpus;
  Energy energy;
};

class EnergySteps final : public Report {
 public:
  explicit EnergySteps(ProcessContext& context)
      : Report(context),
        telemetry_(context.Use<PhysicalGpus>()),
        meter_(context.Use<EnergyMeter>()) {
    context.Use<StepTracker>().Subscribe(
        [this](const Step& step) { OnStep(step); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    sums_.EndProcess(telemetry_);
  }
  void Merge(EnergySteps& later) {
    sums_.Merge(later.sums_);
    steps_ = std::max(steps_, later.steps_);
  }
  void Serialize(reader::Archive& archive) override { archive(sums_, steps_); }

  Table Finish() override {
    Table table = {
        .title = "Energy by step",
        .columns = {{"step", Unit::kId, "Step"},
                    {"steps", Unit::kCount, "Steps"},
                    {"energy_j", Unit::kJoules, "Energy"},
                    {"per_step_j", Unit::kJoules, "Per step"},
                    {"gpus", Unit::kCount, "GPUs"},
                    {"measured_ns", Unit::kNs, "Time per GPU"},
                    {"mean_power_w", Unit::kWatts, "Power per GPU"}},
        .notes = {"Short steps are grouped until they span four samples."}};
    for (const auto& [first, steps, gpus, energy] : GroupSteps()) {
      table.rows.push_back({first, steps, energy.joules,
                            Ratio(energy.joules, steps), Number(gpus),
                            Rounded(energy.ns / gpus),
                            energy.joules * 1e9 / energy.ns});
    }
    if (steps_ > kMaxMeteredSteps) {
      table.warnings.emplace_back(
          "energy-steps covers a process's first 100,000 steps; see --from");
    }
    return table;
  }

 private:
  // Called when a step begins, without `end_ns`, and again when it ends.
  void OnStep(const Step& step) {
    if (!step.end_ns) {
      at_begin_ = meter_.At(step.begin_ns);
      return;
    }
    EnergyByGpu used = meter_.At(*step.end_ns) - at_begin_;
    // Leave out a GPU that was sampled for only part of the step, because its
    // energy would be too low. The samples must cover 98% of the step.
    const auto min_ns =
        0.98 * static_cast<double>(*step.end_ns - step.begin_ns);
    std::erase_if(used,
                  [=](const auto& entry) { return entry.second.ns < min_ns; });
    if (!used.empty() && ++steps_ <= kMaxMeteredSteps) {
      sums_.Add(step.number, used);
    }
  }

  // Returns the rows. Adds consecutive steps to a group until the group is long
  // enough to measure, and then starts the next.
  std::vector<StepGroup> GroupSteps() {
    std::vector<StepGroup> groups;
    // A group that is still too short when it ends is added to the group before
    // it if the two are consecutive, and is dropped otherwise.
    const auto close_last = [&groups] {
      if (groups.empty() || groups.back().is_long_enough()) return;
      const StepGroup rest = groups.back();
      groups.pop_back();
      if (!groups.empty() && groups.back().Precedes(rest)) {
        groups.back() += rest;
      }
    };
    for (const auto& [number, sum] : sums_.Finish()) {
      const StepGroup step = {number, 1, sum.gpus, sum.energy};
      if (!groups.empty() && !groups.back().is_long_enough() &&
          groups.back().Precedes(step)) {
        groups.back() += step;
      } else {
        close_last();
        groups.push_back(step);
      }
    }
    close_last();
    return groups;
  }

  const PhysicalGpus& telemetry_;
  const EnergyMeter& meter_;
  EnergyByGpu at_begin_;  // The meter's reading when the current step began.
  // The steps measured in this process. After Merge(), the most in any process.
  uint64_t steps_ = 0;
  StepEnergies sums_;
};

}  // namespace

const ReportKind kEnergySteps = {"energy-steps",
                                 "GPU energy used during each step",
                                 FactoryOf<EnergySteps>(),
                                 /*by_default=*/false};

}  // namespace gpuprof::analysis
