// Steps that wait for their data, in a job without GPU work. With any, it
// matters only whether a GPU waited too; see starvation.cc.
#include <optional>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/step_cutter.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class LoadingRule final : public Rule {
 public:
  explicit LoadingRule(ProcessContext& context)
      : Rule(context), host_(context.Use<HostTracker>()) {
    host_.Subscribe([this](const HostInterval& stay) {
      if (stay.tid == stepping_ && stay.site.loads_data) {
        in_step_.Add({.scope = stay.site.scope}, stay.to_ns - stay.from_ns, 0);
      }
    });
    context.Use<StepCutter>().Subscribe(
        [this](const Step& step) { Note(step); });
  }

  void OnGpuWork(const reader::GpuWork& /*work*/) override { has_gpu_ = true; }

  void Merge(LoadingRule& later) {
    has_gpu_ |= later.has_gpu_;
    waits_ += later.waits_;
    steps_ns_ += later.steps_ns_;
  }

  std::vector<Finding> Finish() override {
    if (has_gpu_) return {};
    return {
        {.rule = "data-loader",
         .tally = waits_,
         .evidence = absl::StrCat(
             "The program waited for the data loader: ", Time(waits_.cost_ns),
             " in ", Counted(waits_.count, "step", "steps"), "."),
         .remedy =
             "Load the next batches while a step computes. In PyTorch, raise "
             "the DataLoader's num_workers. Or preprocess ahead of time.",
         .whole_ns = steps_ns_}};
  }

 private:
  void Note(const Step& step) {
    host_.CatchUp(step.tid, step.end_ns.value_or(step.begin_ns));
    stepping_ = step.end_ns ? std::nullopt : std::optional(step.tid);
    if (step.end_ns) {
      steps_ns_ += *step.end_ns - step.begin_ns;
      in_step_.count = in_step_.cost_ns > 0 ? 1 : 0;
      waits_ += in_step_;
    }
    in_step_ = {};
  }

  HostTracker& host_;
  std::optional<uint32_t> stepping_;  // The thread of the open step.
  Tally in_step_;
  Tally waits_;
  WideInt steps_ns_ = 0;
  bool has_gpu_ = false;
};

}  // namespace

const RuleKind kLoadingRule = {FactoryOf<LoadingRule>(),
                               /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
