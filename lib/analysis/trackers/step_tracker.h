// Divides a process's time into steps, such as training iterations. The steps
// are delimited by the program's step marks or, with --scope, are the instances
// of that scope. Without --scope, the scopes that vLLM and SGLang put around
// their steps take the place of the marks. Steps never overlap.
//
// A step mark is the instant that the program records between two iterations.
// With --scope NAME, a range called NAME is a step too. A range is like a
// scope, but need not nest and may end on another thread.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_TRACKER_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_TRACKER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/util/name_cache.h"
#include "reader/model/serving_batch.h"

namespace gpuprof::analysis {

// One step of a process, with times on its trace clock.
struct Step {
  int64_t number = 0;
  uint32_t tid = 0;  // The thread that began the step.
  int64_t begin_ns = 0;
  std::optional<int64_t> end_ns;  // Unset until the step has ended.
  // The thread's time in communication calls. Set only for a step that has
  // ended, between two marks of the same thread in a summary.
  std::optional<int64_t> comm_ns;
  std::optional<reader::ServingBatch> batch;  // For a serving engine's step.
};

// Get the process's instance with context.Use<StepTracker>(), and subscribe to
// it.
class StepTracker final : public reader::Visitor {
 public:
  using OnStep = std::function<void(const Step&)>;

  explicit StepTracker(const ProcessContext& context);

  // The subscriber receives each step when it begins, and again when it ends,
  // if it does. Steps that begin before --from or after --to are skipped.
  void Subscribe(OnStep subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  // The subscriber receives each instance of the scope named by --scope that
  // began during another step, when that instance ends.
  void SubscribeToOverlapping(OnStep subscriber) {
    overlapping_subscribers_.push_back(std::move(subscriber));
  }

  // The number of steps and instances that were left out because they began
  // during another step.
  [[nodiscard]] uint64_t overlap_count() const { return overlap_count_; }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnInstants(uint32_t tid,
                  absl::Span<const reader::ThreadEvent> events) override;
  void OnSkippedSteps(uint32_t tid, uint64_t count) override;
  void OnRange(const format::Range& range, reader::RangeChange change) override;
  // Recording was stopped or part of the trace is missing, so the steps in
  // progress are dropped without an end.
  void OnBreak() override {
    open_.reset();
    overlapping_scopes_.clear();
    overlapping_ranges_.clear();
  }

 private:
  // An overlapping instance, that is, an instance of the scope named by --scope
  // that began during another step. `depth` is 1 + the number of scopes that
  // are open inside it.
  struct OpenScope {
    Step step;
    size_t depth = 1;
  };

  // Handles an event if steps are delimited by marks.
  void OnMark(uint32_t tid, const reader::ThreadEvent& event);
  // Handles an event if steps are the instances of a scope.
  void OnScope(uint32_t tid, const reader::ThreadEvent& event);
  // Begins a step, and returns false if it would overlap another. Without
  // `number`, the step gets the next number in sequence.
  bool Begin(uint32_t tid, int64_t time_ns, std::optional<int64_t> number,
             std::optional<reader::ServingBatch> batch = std::nullopt);
  void End(int64_t time_ns);
  // Handles the counter "step completed".
  void EndOrDiscard(const reader::ThreadEvent& counter);
  // Returns true if the thread is inside an overlapping instance, which then
  // consumes the event.
  bool TrackOverlapping(uint32_t tid, const reader::ThreadEvent& event);
  void EndOverlapping(Step step, int64_t time_ns);

  const Selection& selection_;
  const reader::NameTable& names_;
  // Whether steps are scopes: with --scope, or from an engine's first step on.
  bool follows_scopes_;
  bool has_comm_times_;  // See Step::comm_ns.
  NameCache<bool> is_step_scope_;
  // The program sets the number of its next step by recording a counter, a
  // named value, called "next step". This cache says whether a name is the name
  // of that counter.
  NameCache<bool> sets_number_;
  NameCache<bool> ends_step_;  // See NameTable::EndsStep.
  std::optional<Step> open_;   // The step in progress.
  size_t depth_ = 0;           // The nesting depth; 1 is the open step itself.
  std::optional<int64_t> range_id_;  // Set if the open step is a range.
  int64_t last_end_ns_ = INT64_MIN;
  int64_t next_number_ = 0;
  uint64_t overlap_count_ = 0;
  absl::flat_hash_map<uint32_t, OpenScope> overlapping_scopes_;  // By thread.
  absl::flat_hash_map<int64_t, Step> overlapping_ranges_;        // By range id.
  std::vector<OnStep> subscribers_;
  std::vector<OnStep> overlapping_subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_TRACKER_H_
