// The report `drift`: how a long run changed over time. A row is one period of
// the run, such as an hour or a day, summed over all processes that recorded a
// summary.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/periods.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class Drift final : public Report {
 public:
  explicit Drift(ProcessContext& context)
      : Report(context), tracker_(context.Use<Periods>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    periods_ = tracker_.list();
  }

  void Merge(Drift& later) { periods_ += later.periods_; }

  void Serialize(reader::Archive& archive) override { archive(periods_); }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = {
        .title =
            absl::StrCat("Drift, in periods of ", Time(periods_.length_ns())),
        .columns = {{"start_ns", Unit::kNs, "Start"},
                    {"steps", Unit::kCount, "Steps", true},
                    {"step_ns", Unit::kNs, "Mean step"},
                    {"of_first", Unit::kShare, "Vs. first"},
                    {"host_comm_share", Unit::kShare, "In comm. calls", true},
                    {"gpu_busy_share", Unit::kShare, "GPU busy"},
                    {"gpu_comm_share", Unit::kShare, "GPU comm", true}}};
    std::optional<WideInt> first_step_ns;
    int64_t start_ns = -periods_.length_ns();
    for (const Period& period : periods_.all()) {
      start_ns += periods_.length_ns();
      const JobBusyTimes& gpu = period.gpu;
      if (period.steps == 0 && gpu.span_ns <= 0) continue;
      const WideInt step_ns =
          period.steps == 0 ? 0 : period.steps_ns / period.steps;
      if (!first_step_ns && period.steps != 0) first_step_ns = step_ns;
      // GPU work whose record comes late counts in the period of that record.
      const auto gpu_share = [&gpu](WideInt ns) {
        return gpu.has_busy_share()
                   ? Ratio(std::min(ns, gpu.span_ns), gpu.span_ns)
                   : Cell();
      };
      table.rows.push_back(
          {start_ns, Number(period.steps), NumberIf(period.steps != 0, step_ns),
           period.steps == 0 ? Cell()
                             : Ratio(step_ns, first_step_ns.value_or(0)),
           Ratio(period.comm_ns, period.steps_ns), gpu_share(gpu.busy_ns),
           gpu_share(gpu.comm_ns)});
    }
    if (table.rows.size() < 3) {
      table.rows.clear();
      table.notes.emplace_back(
          "This needs a summary (GPUPROF_DETAIL=summary) of at least three "
          "intervals, with "
          "steps or GPU work.");
    }
    return table;
  }

 private:
  const Periods& tracker_;
  PeriodList periods_;
};

}  // namespace

const ReportKind kDrift = {"drift",
                           "how step time and GPU use changed over a long run",
                           FactoryOf<Drift>()};

}  // namespace gpuprof::analysis
