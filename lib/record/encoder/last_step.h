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
  // 1. If the previous step ended with a scope, and that scope has since run as
  //    often as in that step, the step ended with it.
  // 2. If that scope has not run again, the program has left its loop.
  // 3. Otherwise the step ended at `stop_ns`, if that makes it about as long as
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
  uint64_t count_at_mark_ = 0;  // Of last_scope_.
  // How often last_scope_ ran in the previous step, or zero if unknown.
  uint64_t count_per_step_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_LAST_STEP_H_
