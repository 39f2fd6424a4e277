// The finding data-loader for a job without GPU work: training steps that wait
// for their data. In a job with GPU work, data loading matters only if it
// leaves a GPU idle, which starvation.cc reports.
//
// HostTracker reports each interval that a thread spent at one site (scope,
// PyTorch operator and CUDA call), and sets `loads_data` if the name of its
// scope suggests a data loader. The rule adds up such intervals on the thread
// that runs the current step (one iteration of the training loop).
#include <optional>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/step_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class LoadingRule final : public Rule {
 public:
  explicit LoadingRule(ProcessContext& context)
      : Rule(context), host_(context.Use<HostTracker>()) {
    host_.Subscribe([this](const HostInterval& interval) {
      if (interval.tid == step_tid_ && interval.site.loads_data) {
        // The 0 adds the time without raising the count, which OnStep() sets.
        in_step_.Add({.scope = interval.site.scope},
                     interval.to_ns - interval.from_ns, 0);
      }
    });
    context.Use<StepTracker>().Subscribe(
        [this](const Step& step) { OnStep(step); });
  }

  void OnGpuWork(const reader::GpuWork& /*work*/) override {
    has_gpu_work_ = true;
  }

  void OnPythonSample(const format::PythonSample& sample) override {
    if (sample.tid == step_tid_ && host_.SiteOf(sample.tid).loads_data) {
      in_step_.python.Add(sample, names(), sample.wall_ns);
    }
  }

  void Merge(LoadingRule& later) {
    has_gpu_work_ |= later.has_gpu_work_;
    waits_ += later.waits_;
    steps_ns_ += later.steps_ns_;
  }

  std::vector<Finding> Finish() override {
    if (has_gpu_work_) return {};
    return {
        {.rule = "data-loader",
         .tally = waits_,
         .evidence = absl::StrCat(
             "The program waited for the data loader: ", Time(waits_.cost_ns),
             " in ", Counted(waits_.count, "step", "steps"), "."),
         .remedy =
             "Prefetch batches while a step computes. In PyTorch, increase the "
             "DataLoader's num_workers. Or preprocess ahead of time.",
         .whole_ns = steps_ns_}};
  }

 private:
  // Called when a step begins, without `end_ns`, and again when it ends.
  void OnStep(const Step& step) {
    // Make HostTracker report the thread's current interval up to this
    // boundary, so that its time goes to the right step.
    host_.AdvanceTo(step.tid, step.end_ns.value_or(step.begin_ns));
    step_tid_ = step.end_ns ? std::nullopt : std::optional(step.tid);
    if (step.end_ns) {
      steps_ns_ += *step.end_ns - step.begin_ns;
      in_step_.count = in_step_.cost_ns > 0 ? 1 : 0;
      waits_ += in_step_;
    }
    in_step_ = {};
  }

  HostTracker& host_;
  std::optional<uint32_t> step_tid_;  // The thread of the current step, if any.
  Tally in_step_;                     // Data loading in the current step.
  // Data loading in finished steps. Counts the steps that had any.
  Tally waits_;
  WideInt steps_ns_ = 0;
  bool has_gpu_work_ = false;
};

}  // namespace

const RuleKind kLoadingRule = {FactoryOf<LoadingRule>(),
                               /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
