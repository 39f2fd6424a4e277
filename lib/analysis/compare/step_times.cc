// An internal report for `gpuprof diff`, which summarizes the durations of all
// finished steps (iterations of the main loop) of a job in one row.
#include "analysis/compare/step_times.h"

#include "analysis/trackers/step_tracker.h"
#include "analysis/util/duration_histogram.h"

namespace gpuprof::analysis {
namespace {

class StepTimes final : public Report {
 public:
  explicit StepTimes(ProcessContext& context) : Report(context) {
    context.Use<StepTracker>().Subscribe([this](const Step& step) {
      if (step.end_ns) durations_.Add(*step.end_ns - step.begin_ns);
    });
  }

  void Merge(StepTimes& later) { durations_ += later.durations_; }

  void Serialize(reader::Archive& archive) override { archive(durations_); }

  Table Finish() override {
    Table table = {.columns = DurationHistogram::Columns(/*detailed=*/false)};
    if (durations_.count() > 0) table.rows.push_back(durations_.Cells());
    return table;
  }

 private:
  DurationHistogram durations_;
};

}  // namespace

const ReportKind kStepTimes = {"step-times", "", FactoryOf<StepTimes>()};

}  // namespace gpuprof::analysis
