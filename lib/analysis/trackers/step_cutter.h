// Cuts a process's time into steps: at its step marks, or by the instances of
// the scope that the user named. Steps do not overlap.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_CUTTER_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_CUTTER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

struct Step {
  int64_t number = 0;
  uint32_t tid = 0;
  int64_t begin_ns = 0;
  std::optional<int64_t> end_ns;
};

class StepCutter final : public reader::Visitor {
 public:
  // Gets each step at its begin, and again at its end if it has one.
  using OnStep = std::function<void(const Step&)>;

  explicit StepCutter(const ProcessContext& context);

  void Subscribe(OnStep subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  // Gets, at its end, each instance of the scope that began during a step.
  void SubscribeToOverlapping(OnStep subscriber) {
    overlapping_subscribers_.push_back(std::move(subscriber));
  }

  // Steps and instances that began during another.
  [[nodiscard]] uint64_t left_out() const { return left_out_; }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnInstants(uint32_t tid,
                  absl::Span<const reader::ThreadEvent> events) override;
  void OnRange(const format::Range& range, reader::RangeChange change) override;
  void OnBreak() override {
    open_.reset();
    overlapping_scopes_.clear();
    overlapping_ranges_.clear();
  }

 private:
  struct OpenScope {
    Step step;
    size_t depth = 1;
  };

  void OnMark(uint32_t tid, const reader::ThreadEvent& event);
  void OnScope(uint32_t tid, const reader::ThreadEvent& event);
  // Returns whether it did.
  bool Begin(uint32_t tid, int64_t time_ns, std::optional<int64_t> number);
  void End(int64_t time_ns);
  // Returns whether the event belongs to an overlapping instance.
  bool FollowOverlapping(uint32_t tid, const reader::ThreadEvent& event);
  void EndOverlapping(Step step, int64_t time_ns);

  const Selection& selection_;
  NameCache<bool> is_the_scope_;
  NameCache<bool> numbers_steps_;  // Of counters.
  std::optional<Step> open_;
  size_t depth_ = 0;              // Of scopes, from the open step's own.
  std::optional<int64_t> range_;  // The open step's id, if it is a range.
  int64_t last_ns_ = INT64_MIN;
  int64_t begun_ = 0;
  uint64_t left_out_ = 0;
  absl::flat_hash_map<uint32_t, OpenScope> overlapping_scopes_;  // By thread.
  absl::flat_hash_map<int64_t, Step> overlapping_ranges_;
  std::vector<OnStep> subscribers_;
  std::vector<OnStep> overlapping_subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_CUTTER_H_
