// The time of each iteration, and what the GPUs did with it.
#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/gpu_use.h"
#include "analysis/trackers/step_cutter.h"
#include "analysis/util/format_units.h"
#include "analysis/util/median.h"

namespace gpuprof::analysis {
namespace {

constexpr size_t kMaxSteps = 100'000;

// A step owns all that runs during it, whenever that began.
Selection AtAnyTime(Selection selection) {
  selection.filter.from_ns = selection.filter.to_ns = std::nullopt;
  return selection;
}

class Steps final : public ProcessReport {
 public:
  explicit Steps(ProcessContext& context)
      : ProcessReport(context),
        cutter_(context.Use<StepCutter>()),
        use_(AtAnyTime(context.selection())) {
    cutter_.Subscribe([this](const Step& step) { Note(step); });
    cutter_.SubscribeToOverlapping([this](const Step& step) {
      AddNote("An instance that began during another has no GPU times.");
      Keep({step.number, step.begin_ns, step.end_ns.value() - step.begin_ns,
            BusyTimes(), /*is_complete=*/false});
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    use_.OnGpuWork(work);
    last_work_ns_ = std::max(last_work_ns_, work.span.end_ns());
  }

  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }

  void EndProcess(const reader::ProcessSummary& summary) override {
    if (cutter_.left_out() > 0 && filter().scope.empty()) {
      AddNote(absl::StrCat(
          "Left out: ", Counted(cutter_.left_out(), "step", "steps"),
          " that began inside another, or on a second thread."));
    }
    if (steps_.empty()) return;
    absl::c_stable_sort(steps_, [](const Timed& a, const Timed& b) {
      return a.begin_ns < b.begin_ns;
    });
    std::vector<int64_t> spread;
    spread.reserve(steps_.size());
    for (const Timed& step : steps_) spread.push_back(step.duration_ns);
    const int64_t median_ns = Median(spread);
    for (int64_t& ns : spread) ns = std::abs(ns - median_ns);
    // 3.5 standard deviations, as the median deviation gives them.
    const double far_ns = std::max(5.2 * static_cast<double>(Median(spread)),
                                   0.1 * static_cast<double>(median_ns));
    const auto gpus = static_cast<int64_t>(use_.devices().size());
    if (gpus > 1) {
      AddNote("With several GPUs in a process, the make-up is their mean.");
    }
    for (const Timed& step : steps_) {
      const BusyTimes& times = step.times;
      // GPU records come late, so a trace that was cut short lacks the last.
      const bool known = gpus > 0 && step.is_complete &&
                         (summary.finished ||
                          step.begin_ns + step.duration_ns <= last_work_ns_);
      const auto mean = [&](int64_t ns) {
        return known ? Cell(ns / gpus) : Cell();
      };
      const auto off_ns =
          static_cast<double>(std::abs(step.duration_ns - median_ns));
      AddRow({step.number, step.begin_ns - process().start_ns, step.duration_ns,
              Ratio(step.duration_ns, median_ns), mean(times.compute_ns),
              mean(times.exposed_comm_ns),
              mean(times.busy_ns - times.compute_ns - times.exposed_comm_ns),
              known ? Cell(step.duration_ns - times.busy_ns / gpus) : Cell(),
              steps_.size() >= 3 && off_ns > far_ns});
    }
  }

  Table Finish() override {
    Table table = TakeTable(
        "Steps", {{"step", Unit::kId, "Step"},
                  {"start_ns", Unit::kNs, "Start"},
                  {"duration_ns", Unit::kNs, "Time"},
                  {"of_median", Unit::kShare, "Of the median"},
                  {"compute_ns", Unit::kNs, "Compute"},
                  {"exposed_comm_ns", Unit::kNs, "Exposed comm", true},
                  {"other_busy_ns", Unit::kNs, "Copies, graphs", true},
                  {"idle_ns", Unit::kNs, "GPU idle"},
                  {"outlier", Unit::kFlag, "Outlier"}});
    table.first_by = "of_median";
    if (table.rows.empty()) {
      table.notes.emplace_back(filter().scope.empty()
                                   ? "A step lies between two GPUPROF_STEP()s; "
                                     "or name a scope with --scope."
                                   : "No scope of exactly that name ended; "
                                     "--report scopes lists them.");
    }
    return table;
  }

 private:
  struct Timed {
    int64_t number;
    int64_t begin_ns;
    int64_t duration_ns;
    BusyTimes times;
    bool is_complete;  // No GPU work during it is missing.
  };

  void Keep(const Timed& step) {
    if (steps_.size() < kMaxSteps) {
      steps_.push_back(step);
    } else {
      AddWarning("steps shows only a process's first 100,000; see --from");
    }
  }

  void Note(const Step& step) {
    use_.CatchUp(step.end_ns.value_or(step.begin_ns));
    BusyTimes times = use_.Total();
    if (!step.end_ns) {
      before_ = times;
    } else {
      times.busy_ns -= before_.busy_ns;
      times.compute_ns -= before_.compute_ns;
      times.exposed_comm_ns -= before_.exposed_comm_ns;
      Keep({step.number, step.begin_ns, *step.end_ns - step.begin_ns, times,
            !unknown_.OnAnyGpuSince(step.begin_ns)});
    }
  }

  StepCutter& cutter_;
  GpuUse use_;
  UnknownTimes unknown_;
  BusyTimes before_;
  int64_t last_work_ns_ = INT64_MIN;
  std::deque<Timed> steps_;
};

}  // namespace

const ReportKind kSteps = {
    "steps", "each iteration's time and make-up, and the outliers",
    FactoryOf<Steps>(),
    /*by_default=*/false};

}  // namespace gpuprof::analysis
