#include "analysis/compare/step_times.h"

#include "analysis/durations.h"
#include "analysis/trackers/step_cutter.h"

namespace gpuprof::analysis {
namespace {

class StepTimes final : public Report {
 public:
  explicit StepTimes(Reading& reading) : Report(reading) {
    reading.Use<StepCutter>().Subscribe([this](const Step& step) {
      if (step.end_ns) durations_.Add(*step.end_ns - step.begin_ns);
    });
  }

  void Merge(Listener& later) override {
    durations_ += As(later, this).durations_;
  }

  void Carry(reader::Archive& archive) override { archive(durations_); }

  Table Finish() override {
    Table table = {.columns = Durations::Columns(/*detailed=*/false)};
    if (durations_.count() > 0) table.rows.push_back(durations_.Cells());
    return table;
  }

 private:
  Durations durations_;
};

}  // namespace

const ReportKind kStepTimes = {"step-times", "", Make<StepTimes>};

}  // namespace gpuprof::analysis
