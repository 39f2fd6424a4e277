// The energy that each GPU used.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class EnergyOfGpus final : public JobReport {
 public:
  explicit EnergyOfGpus(ProcessContext& context)
      : JobReport(context), boards_(context.Use<PhysicalGpus>()) {}

  Table Finish() override {
    const std::vector<const PhysicalGpuTotals*> gpus = boards_.Gpus();
    Table table = {
        .title = "Energy",
        .columns = Join<Column>({GpuColumns(gpus),
                                 {{"energy_j", Unit::kJoules, "Energy"},
                                  {"measured_ns", Unit::kNs, "Measured for"},
                                  {"mean_power_w", Unit::kWatts, "Mean"},
                                  {"method", Unit::kText, "From"}}})};
    double joules = 0;
    size_t measured = 0;
    for (const PhysicalGpuTotals* gpu : gpus) {
      const PhysicalGpuTotals::Interval whole = gpu->Whole();
      Row cells = {Missing(), int64_t{0}, Missing(), Missing()};
      if (whole.metered_ns > 0) {
        ++measured;
        joules += whole.joules;
        cells = {
            whole.joules, Rounded(whole.metered_ns),
            whole.joules * 1e9 / whole.metered_ns,
            std::string(gpu->Of(format::Metric::kEnergy) != nullptr ? "counter"
                                                                    : "power")};
      }
      table.rows.push_back(Join<Cell>({GpuCells(*gpu), cells}));
    }
    table.redundant = measured == 0;
    if (measured == 0) {
      table.notes.emplace_back(
          "The trace has no samples of a GPU's energy, or of power and time.");
    } else {
      table.notes.push_back(absl::StrFormat(
          "In all %s, or %.3g kWh%s. That is all that the GPUs drew, for any "
          "program.",
          Readable(joules, Unit::kJoules), joules / 3.6e6,
          measured < gpus.size()
              ? absl::StrCat(", on ", measured, " of ", gpus.size())
              : ""));
    }
    return table;
  }

 private:
  const PhysicalGpus& boards_;
};

}  // namespace

const ReportKind kEnergy = {"energy",
                            "the joules that each GPU used",
                            FactoryOf<EnergyOfGpus>(),
                            /*by_default=*/true,
                            {"energy-scopes", "energy-steps"}};

}  // namespace gpuprof::analysis
