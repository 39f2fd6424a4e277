// The energy that the GPUs used during each step.
#include "analysis/reports/all.h"
#include "analysis/telemetry/step_energies.h"
#include "analysis/trackers/step_cutter.h"

namespace gpuprof::analysis {
namespace {

constexpr uint64_t kMaxMeteredSteps = 100'000;

// Steps that follow one another, and are together long enough to be measured.
struct Group {
  [[nodiscard]] bool Precedes(const Group& next) const {
    return first + steps == next.first && gpus == next.gpus;
  }
  [[nodiscard]] bool is_long_enough() const {
    return energy.samples >= kMinSamples * gpus;
  }
  Group& operator+=(const Group& next) {
    steps += next.steps;
    energy += next.energy;
    return *this;
  }

  int64_t first;
  int64_t steps;
  uint32_t gpus;
  Energy energy;
};

class EnergySteps final : public Report {
 public:
  explicit EnergySteps(ProcessContext& context)
      : Report(context),
        boards_(context.Use<PhysicalGpus>()),
        meter_(context.Use<EnergyMeter>()) {
    context.Use<StepCutter>().Subscribe(
        [this](const Step& step) { Note(step); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    sums_.EndProcess(boards_);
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
                    {"per_step_j", Unit::kJoules, "For each"},
                    {"gpus", Unit::kCount, "GPUs"},
                    {"measured_ns", Unit::kNs, "Time on each"},
                    {"mean_power_w", Unit::kWatts, "Mean of each"}},
        .notes = {"Steps are taken together until they last four samples."}};
    for (const auto& [first, steps, gpus, energy] : Groups()) {
      table.rows.push_back({first, steps, energy.joules,
                            Ratio(energy.joules, steps), Number(gpus),
                            Rounded(energy.ns / gpus),
                            energy.joules * 1e9 / energy.ns});
    }
    if (steps_ > kMaxMeteredSteps) {
      table.warnings.emplace_back(
          "energy-steps has only a process's first 100,000; see --from");
    }
    return table;
  }

 private:
  void Note(const Step& step) {
    if (!step.end_ns) {
      at_begin_ = meter_.At(step.begin_ns);
      return;
    }
    Energies used = meter_.At(*step.end_ns) - at_begin_;
    // One that was sampled only in part would seem cheap.
    const auto least_ns =
        0.98 * static_cast<double>(*step.end_ns - step.begin_ns);
    std::erase_if(
        used, [=](const auto& entry) { return entry.second.ns < least_ns; });
    if (!used.empty() && ++steps_ <= kMaxMeteredSteps) {
      sums_.Add(step.number, used);
    }
  }

  std::vector<Group> Groups() {
    std::vector<Group> groups;
    const auto settle_last = [&groups] {
      if (groups.empty() || groups.back().is_long_enough()) return;
      const Group rest = groups.back();
      groups.pop_back();
      if (!groups.empty() && groups.back().Precedes(rest)) {
        groups.back() += rest;
      }
    };
    for (const auto& [number, sum] : sums_.Finish()) {
      const Group step = {number, 1, sum.gpus, sum.energy};
      if (!groups.empty() && !groups.back().is_long_enough() &&
          groups.back().Precedes(step)) {
        groups.back() += step;
      } else {
        settle_last();
        groups.push_back(step);
      }
    }
    settle_last();
    return groups;
  }

  const PhysicalGpus& boards_;
  const EnergyMeter& meter_;
  Energies at_begin_;
  uint64_t steps_ = 0;
  StepEnergies sums_;
};

}  // namespace

const ReportKind kEnergySteps = {
    "energy-steps", "the joules used during each step",
    FactoryOf<EnergySteps>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
