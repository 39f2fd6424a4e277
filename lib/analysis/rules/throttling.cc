// GPUs whose clocks were lowered while they worked.
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using enum format::Metric;

class ThrottlingRule final : public Rule {
 public:
  explicit ThrottlingRule(ProcessContext& context)
      : Rule(context), boards_(context.Use<PhysicalGpus>()) {}

  void Merge(ThrottlingRule& /*later*/) {}

  std::vector<std::string> Warnings() override {
    std::vector<std::string> warnings;
    for (const PhysicalGpuTotals* gpu : boards_.Gpus()) {
      if (gpu->Max(kLost) > 0) warnings.push_back(gpu->WarningOfLoss());
    }
    return warnings;
  }

  std::vector<Finding> Finish() override {
    Finding finding = {.rule = "throttling", .whole_ns = 0};
    const PhysicalGpuTotals* worst = nullptr;
    const auto harm = [](const PhysicalGpuTotals& gpu) {
      return std::pair(gpu.throttling_cost_ns, gpu.Mean(kThrottled));
    };
    double cost_ns = 0;
    double whole_ns = 0;
    for (const PhysicalGpuTotals* gpu : boards_.Gpus()) {
      whole_ns += gpu->Whole().sampled_ns;
      if (gpu->Mean(kThrottled).value_or(0) <= 0) continue;
      ++finding.tally.count;
      cost_ns += gpu->throttling_cost_ns;
      // A power limit is a choice, and the other two are faults.
      finding.whatever_it_costs |=
          gpu->Max(kThrottledByHeat) > 0 || gpu->Max(kThrottledByHardware) > 0;
      if (worst == nullptr || harm(*gpu) > harm(*worst)) worst = gpu;
    }
    if (worst == nullptr) return {};
    finding.tally.cost_ns = NearestInt(cost_ns);
    finding.whole_ns = NearestInt(whole_ns);
    finding.place = worst->Title();
    if (!worst->ranks.empty()) finding.rank = *worst->ranks.begin();
    Explain(*worst, finding);
    return {finding};
  }

 private:
  static void Explain(const PhysicalGpuTotals& gpu, Finding& finding) {
    const char* cause = "its power limit";
    finding.remedy =
        "The GPU draws all that it may. If the machine allows it, have the "
        "limit raised with nvidia-smi -pl.";
    const std::optional<double> heat = gpu.Mean(kThrottledByHeat);
    const std::optional<double> brake = gpu.Mean(kThrottledByHardware);
    // The hardware's bit is also set for heat.
    if (heat > 0 && heat >= brake) {
      cause = "heat";
      finding.remedy =
          "Have its fans and the airflow checked, or move the job off that "
          "node.";
    } else if (brake > 0) {
      cause = "the hardware's brake";
      finding.remedy =
          "Have its power supply and cooling checked, and move the job off "
          "that node.";
    }
    finding.evidence =
        absl::StrCat(Counted(finding.tally.count, "GPU was", "GPUs were"),
                     " throttled. ", gpu.Title(), " was in ",
                     Readable(Real(gpu.Mean(kThrottled)), Unit::kShare),
                     " of its samples. The gravest cause was ", cause);
    if (gpu.busy_clock.count > 0) {
      absl::StrAppend(&finding.evidence, ", and at work its clock fell to ",
                      Readable(gpu.busy_clock.min, Unit::kMegahertz));
    }
    finding.evidence += ".";
  }

  const PhysicalGpus& boards_;
};

}  // namespace

const RuleKind kThrottlingRule = {FactoryOf<ThrottlingRule>()};

}  // namespace gpuprof::analysis
