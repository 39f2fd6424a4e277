// The report `energy`: the energy that each GPU used while telemetry, the
// periodic samples of GPU state, was recorded. A row is one physical GPU. The
// energy is the increase of the GPU's energy counter or, without a counter, the
// sum of power x time over the samples.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class GpuEnergy final : public JobReport {
 public:
  explicit GpuEnergy(ProcessContext& context)
      : JobReport(context), telemetry_(context.Use<PhysicalGpus>()) {}

  Table Finish() override {
    const std::vector<const PhysicalGpuTotals*> gpus = telemetry_.Gpus();
    Table table = {
        .title = "Energy",
        .columns = Join<Column>({GpuColumns(gpus),
                                 {{"energy_j", Unit::kJoules, "Energy"},
                                  {"measured_ns", Unit::kNs, "Measured for"},
                                  {"mean_power_w", Unit::kWatts, "Mean power"},
                                  {"method", Unit::kText, "Method"}}})};
    double joules = 0;
    size_t measured = 0;
    for (const PhysicalGpuTotals* gpu : gpus) {
      // The sum over all samples. `metered_ns` is the time for which the energy
      // is known, and is zero if the GPU has neither energy samples nor power
      // samples with timestamps.
      const PhysicalGpuTotals::Interval total = gpu->Coverage();
      Row cells = {Missing(), int64_t{0}, Missing(), Missing()};
      if (total.metered_ns > 0) {
        ++measured;
        joules += total.joules;
        const bool has_counter =
            gpu->StatsOf(format::Metric::kEnergy) != nullptr;
        cells = {total.joules, Rounded(total.metered_ns),
                 total.joules * 1e9 / total.metered_ns,
                 std::string(has_counter ? "counter" : "power")};
      }
      table.rows.push_back(Join<Cell>({GpuCells(*gpu), cells}));
    }
    table.is_redundant = measured == 0;
    if (measured == 0) {
      table.notes.emplace_back(
          "The trace has no GPU energy samples, and no timed power samples.");
    } else {
      table.notes.push_back(absl::StrFormat(
          "Total: %s, or %.3g kWh%s. This includes any other programs on the "
          "GPUs.",
          Readable(joules, Unit::kJoules), joules / 3.6e6,
          measured < gpus.size()
              ? absl::StrCat(", on ", measured, " of ", gpus.size(), " GPUs")
              : ""));
    }
    return table;
  }

 private:
  const PhysicalGpus& telemetry_;
};

}  // namespace

const ReportKind kEnergy = {"energy",
                            "the energy that each GPU used",
                            FactoryOf<GpuEnergy>(),
                            /*by_default=*/true,
                            {"energy-scopes", "energy-steps"}};

}  // namespace gpuprof::analysis
