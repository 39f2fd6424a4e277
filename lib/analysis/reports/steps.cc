// The report `steps`. A row is one step (iteration) of one process, as
// StepTracker finds them: its duration on the host, what the GPUs did during
// that time, and whether it is an outlier among the process's steps.
#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/gpu_use.h"
#include "analysis/trackers/step_tracker.h"
#include "analysis/util/format_units.h"
#include "analysis/util/median.h"

namespace gpuprof::analysis {
namespace {

// Per process, to bound memory.
constexpr size_t kMaxSteps = 100'000;

// A step counts all GPU work that runs during it, even if the work began
// outside --from and --to.
Selection WithoutTimeFilter(Selection selection) {
  selection.filter.from_ns = selection.filter.to_ns = std::nullopt;
  return selection;
}

class Steps final : public ProcessReport {
 public:
  explicit Steps(ProcessContext& context)
      : ProcessReport(context),
        step_tracker_(context.Use<StepTracker>()),
        use_(WithoutTimeFilter(context.selection())) {
    step_tracker_.Subscribe([this](const Step& step) { OnStep(step); });
    // With --scope, each instance of that scope is a step. GPU times are
    // measured for one step at a time, so they are unknown for an instance that
    // begins during another.
    step_tracker_.SubscribeToOverlapping([this](const Step& step) {
      AddNote(
          "An instance that began during another instance has no GPU times.");
      AddStep({step.number, step.begin_ns, step.end_ns.value() - step.begin_ns,
               BusyTimes(), /*is_complete=*/false});
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    use_.OnGpuWork(work);
    last_work_ns_ = std::max(last_work_ns_, work.span.end_ns());
  }

  // Open work is GPU work that was not seen to finish. It makes the GPU times
  // of the steps that it may overlap unknown.
  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }

  void EndProcess(const reader::ProcessSummary& summary) override {
    if (step_tracker_.overlap_count() > 0 && filter().scope.empty()) {
      AddNote(absl::StrCat(
          "Left out: ", Counted(step_tracker_.overlap_count(), "step", "steps"),
          " that began inside another step, or on a second thread."));
    }
    if (steps_.empty()) return;
    absl::c_stable_sort(steps_, [](const TimedStep& a, const TimedStep& b) {
      return a.begin_ns < b.begin_ns;
    });
    std::vector<int64_t> values;
    values.reserve(steps_.size());
    for (const TimedStep& step : steps_) values.push_back(step.duration_ns);
    const int64_t median_ns = Median(values);
    for (int64_t& ns : values) ns = std::abs(ns - median_ns);
    // An outlier differs from the median by over 10%, and by over 3.5 standard
    // deviations, estimated as 5.2 x the median absolute deviation (MAD). For a
    // normal distribution, one standard deviation is 1.48 x MAD.
    const double outlier_ns =
        std::max(5.2 * static_cast<double>(Median(values)),
                 0.1 * static_cast<double>(median_ns));
    const auto gpus = static_cast<int64_t>(use_.devices().size());
    if (gpus > 1) {
      AddNote("With several GPUs in a process, the GPU times are their mean.");
    }
    for (const TimedStep& step : steps_) {
      const BusyTimes& times = step.times;
      // GPU records arrive late, so a truncated trace lacks the last of them.
      // In such a trace, trust only the steps that end no later than the last
      // recorded GPU work.
      const bool has_gpu_times =
          gpus > 0 && step.is_complete &&
          (summary.finished ||
           step.begin_ns + step.duration_ns <= last_work_ns_);
      const auto mean = [&](int64_t ns) {
        return has_gpu_times ? Cell(ns / gpus) : Cell();
      };
      const auto deviation_ns =
          static_cast<double>(std::abs(step.duration_ns - median_ns));
      AddRow({step.number, step.begin_ns - process().start_ns, step.duration_ns,
              Ratio(step.duration_ns, median_ns), mean(times.compute_ns),
              mean(times.exposed_comm_ns),
              mean(times.busy_ns - times.compute_ns - times.exposed_comm_ns),
              has_gpu_times ? Cell(step.duration_ns - times.busy_ns / gpus)
                            : Cell(),
              steps_.size() >= 3 && deviation_ns > outlier_ns,
              Number(step.host_comm_ns),
              step.tokens ? Number(step.tokens->prefill) : Cell(),
              step.tokens ? Number(step.tokens->decode) : Cell()});
    }
  }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = TakeTable(
        "Steps", {{"step", Unit::kId, "Step"},
                  {"start_ns", Unit::kNs, "Start"},
                  {"duration_ns", Unit::kNs, "Time"},
                  {"of_median", Unit::kShare, "Vs. median"},
                  {"compute_ns", Unit::kNs, "Compute"},
                  {"exposed_comm_ns", Unit::kNs, "Exposed comm", true},
                  {"other_busy_ns", Unit::kNs, "Copies, graphs", true},
                  {"idle_ns", Unit::kNs, "GPU idle"},
                  {"outlier", Unit::kFlag, "Outlier"},
                  {"host_comm_ns", Unit::kNs, "In comm. calls", true},
                  {"prefill_tokens", Unit::kCount, "Prefill", true},
                  {"decode_tokens", Unit::kCount, "Decode", true}});
    table.top_rows_by = "of_median";
    if (table.rows.empty()) {
      table.notes.emplace_back(
          filter().scope.empty()
              ? "Mark steps with GPUPROF_STEP(), or name a scope with --scope."
              : "No finished scope has exactly that name; --report scopes "
                "lists the names.");
    }
    return table;
  }

 private:
  struct TimedStep {
    int64_t number;
    int64_t begin_ns;
    int64_t duration_ns;
    BusyTimes times;   // Summed over the process's GPUs.
    bool is_complete;  // Whether `times` includes all GPU work of the step.
    std::optional<int64_t> host_comm_ns;  // See Step::comm_ns.
    std::optional<reader::ServingBatch::Tokens> tokens;
  };

  void AddStep(const TimedStep& step) {
    if (steps_.size() < kMaxSteps) {
      steps_.push_back(step);
    } else {
      AddWarning(
          "steps shows only a process's first 100,000 steps; see --from");
    }
  }

  // Called at a step's begin, without `end_ns`, and again at its end. The
  // step's GPU times are the difference between the cumulative times at those
  // two moments.
  void OnStep(const Step& step) {
    use_.AdvanceTo(step.end_ns.value_or(step.begin_ns));
    BusyTimes times = use_.Total();
    if (!step.end_ns) {
      at_begin_ = times;
    } else {
      times.busy_ns -= at_begin_.busy_ns;
      times.compute_ns -= at_begin_.compute_ns;
      times.exposed_comm_ns -= at_begin_.exposed_comm_ns;
      AddStep({step.number, step.begin_ns, *step.end_ns - step.begin_ns, times,
               !unknown_.AnyGpuUnknownSince(step.begin_ns), step.comm_ns,
               step.batch ? step.batch->tokens : std::nullopt});
      if (step.batch) {
        AddNote(
            "These are times on the host, which an engine keeps ahead of the "
            "GPU. --report serving follows each step's GPU work to its end.");
      }
    }
  }

  StepTracker& step_tracker_;
  // Cumulative GPU busy times. This is a GpuUse of the report's own, not the
  // one that context.Use() shares between reports, because it must ignore
  // --from and --to.
  GpuUse use_;
  UnknownTimes unknown_;
  BusyTimes at_begin_;
  int64_t last_work_ns_ = INT64_MIN;
  std::deque<TimedStep> steps_;
};

}  // namespace

const ReportKind kSteps = {
    "steps", "each step's time and GPU breakdown, and the outliers",
    FactoryOf<Steps>(),
    /*by_default=*/false};

}  // namespace gpuprof::analysis
