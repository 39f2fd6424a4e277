// Finds the end of a thread's last step. GPUPROF_STEP() begins a step and ends
// the previous one, so nothing marks the end of the last. The time until
// recording stops may include the program's shutdown.
#ifndef GPUPROF_LIB_RECORD_ENCODER_LAST_STEP_H_
#define GPUPROF_LIB_RECORD_ENCODER_LAST_STEP_H_

#include <cstdint>
#include <optional>

#include "record/encoder/name_totals.h"

namespace gpuprof::recorder {

class LastStep {
 public:
  // Call at each step mark. `last_scope` is the name of the scope that ended
  // last at the mark's depth of nesting, or zero.
  void OnMark(int64_t time_ns, uint32_t last_scope, NameTotals& totals);

  [[nodiscard]] int64_t begin_ns() const { return mark_ns_; }

  // Returns when the last step ended, or nullopt if the evidence does not say:
  //
  // 1. If a step's closing scope also ran directly before the first mark, the
  //    marks are at the bottom of the loop, and the last one begins no step.
  // 2. If the previous step's last scope has not run again, the program has
  // left
  //    its loop.
  // 3. If the previous step ended with that scope, and the scope has since run
  // as
  //    often as in that step, the step ended with it. The step must not be much
  //    shorter than the others, nor have much more time outside that scope.
  // 4. Otherwise the step ended at `stop_ns`, if that makes it about as long as
  //    the earlier steps.
  [[nodiscard]] std::optional<int64_t> End(std::optional<int64_t> stop_ns,
                                           NameTotals& totals) const;

 private:
  uint64_t marks_ = 0;
  int64_t mark_ns_ = 0;  // The latest mark.
  // The range of the steps' durations. The first step, which is often a
  // warm-up, counts only until there is a second.
  int64_t min_ns_ = 0;
  int64_t max_ns_ = 0;
  // The scope with which the previous step ended, or zero.
  uint32_t closing_scope_ = 0;
  uint32_t last_scope_ = 0;
  NameTotal at_mark_;  // Of last_scope_.
  // The time from the end of last_scope_ to the first mark.
  int64_t first_gap_ns_ = 0;
  bool marks_are_at_bottom_ = false;
  // How often last_scope_ ran in the previous step, or zero if unknown.
  uint64_t count_per_step_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_LAST_STEP_H_
