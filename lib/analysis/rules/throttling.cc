// The finding throttling: GPUs whose clocks were lowered by the power limit,
// heat or a hardware slowdown. The estimated cost is busy time x (1 - SM clock
// / maximum SM clock). PhysicalGpus computes it from the periodic samples of
// NVML, the library behind nvidia-smi. In each sample, the metrics kThrottled,
// kThrottledByHeat and kThrottledByHardware are 0 or 1, so their means are
// shares of the samples. The rule also warns of GPUs that the driver could no
// longer reach.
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
      : Rule(context), telemetry_(context.Use<PhysicalGpus>()) {}

  // The rule has no state of its own; PhysicalGpus merges the processes.
  void Merge(ThrottlingRule& /*later*/) {}

  std::vector<std::string> Warnings() override {
    std::vector<std::string> warnings;
    for (const PhysicalGpuTotals* gpu : telemetry_.Gpus()) {
      if (gpu->Max(kLost) > 0) warnings.push_back(gpu->LostGpuWarning());
    }
    return warnings;
  }

  std::vector<Finding> Finish() override {
    Finding finding = {.rule = "throttling", .whole_ns = 0};
    const PhysicalGpuTotals* worst = nullptr;
    // The finding sums over all throttled GPUs, and describes the worst: the
    // one with the highest cost, and then the most throttled samples.
    const auto severity = [](const PhysicalGpuTotals& gpu) {
      return std::pair(gpu.throttling_cost_ns, gpu.Mean(kThrottled));
    };
    double cost_ns = 0;
    double total_ns = 0;
    for (const PhysicalGpuTotals* gpu : telemetry_.Gpus()) {
      total_ns += gpu->Coverage().sampled_ns;
      if (gpu->Mean(kThrottled).value_or(0) <= 0) continue;
      ++finding.tally.count;
      cost_ns += gpu->throttling_cost_ns;
      // A power limit is a setting. Thermal and hardware slowdowns are faults,
      // so they are reported however little they cost.
      finding.always_shown |=
          gpu->Max(kThrottledByHeat) > 0 || gpu->Max(kThrottledByHardware) > 0;
      if (worst == nullptr || severity(*gpu) > severity(*worst)) worst = gpu;
    }
    if (worst == nullptr) return {};
    finding.tally.cost_ns = NearestInt(cost_ns);
    finding.whole_ns = NearestInt(total_ns);
    finding.place = worst->Title();
    if (!worst->ranks.empty()) finding.rank = *worst->ranks.begin();
    Explain(*worst, finding);
    return {finding};
  }

 private:
  // Sets the evidence and the remedy by the most serious cause on `gpu`.
  static void Explain(const PhysicalGpuTotals& gpu, Finding& finding) {
    const char* cause = "its power limit";
    finding.remedy =
        "The GPU is at its power limit. If the machine allows it, raise the "
        "limit with nvidia-smi -pl.";
    const std::optional<double> heat = gpu.Mean(kThrottledByHeat);
    const std::optional<double> hardware = gpu.Mean(kThrottledByHardware);
    // NVML also sets its hardware slowdown bit for a hardware thermal slowdown.
    // So name heat, unless that bit was set more often.
    if (heat > 0 && heat >= hardware) {
      cause = "heat";
      finding.remedy =
          "Check the GPU's fans and the airflow, or move the job off that "
          "node.";
    } else if (hardware > 0) {
      cause = "a hardware slowdown";
      finding.remedy =
          "Check the GPU's power supply and cooling, and move the job off that "
          "node.";
    }
    finding.evidence =
        absl::StrCat(Counted(finding.tally.count, "GPU was", "GPUs were"),
                     " throttled. ", gpu.Title(), " was throttled in ",
                     Readable(Real(gpu.Mean(kThrottled)), Unit::kShare),
                     " of its samples. The most serious cause was ", cause);
    if (gpu.busy_clock.count > 0) {
      absl::StrAppend(&finding.evidence, ", and under load its clock fell to ",
                      Readable(gpu.busy_clock.min, Unit::kMegahertz));
    }
    finding.evidence += ".";
  }

  const PhysicalGpus& telemetry_;
};

}  // namespace

const RuleKind kThrottlingRule = {FactoryOf<ThrottlingRule>()};

}  // namespace gpuprof::analysis
