// Compares what a thread did after its last step mark with its previous step.
#include "record/encoder/last_step.h"

#include <algorithm>
#include <utility>

namespace gpuprof::recorder {

void LastStep::OnMark(int64_t time_ns, uint32_t last_scope,
                      NameTotals& totals) {
  const int64_t step_ns = time_ns - std::exchange(mark_ns_, time_ns);
  ++marks_;
  min_ns_ = marks_ <= 3 ? step_ns : std::min(min_ns_, step_ns);
  max_ns_ = marks_ <= 3 ? step_ns : std::max(max_ns_, step_ns);
  const NameTotal& total = totals[last_scope];
  // A scope ends a step if it ends within the step's last 5%, or within the
  // time that a loop takes from one scope to the next.
  constexpr int64_t kLoopNs = 2000;
  const int64_t max_gap_ns = std::min(std::max(step_ns / 20, kLoopNs), step_ns);
  const int64_t gap_ns = time_ns - total.last_end_ns;
  closing_scope_ = gap_ns <= max_gap_ns ? last_scope : 0;
  if (marks_ == 1) first_gap_ns_ = gap_ns;
  if (marks_ == 2) {
    marks_are_at_bottom_ = closing_scope_ != 0 && last_scope == last_scope_ &&
                           first_gap_ns_ <= max_gap_ns;
  }
  // Before the first mark, the scope may not have run yet.
  count_per_step_ = last_scope == last_scope_ ? total.count - at_mark_.count
                    : marks_ == 2             ? total.count
                                              : 0;
  last_scope_ = last_scope;
  at_mark_ = total;
}

std::optional<int64_t> LastStep::End(std::optional<int64_t> stop_ns,
                                     NameTotals& totals) const {
  if (marks_ < 2 || marks_are_at_bottom_) return std::nullopt;
  if (last_scope_ != 0 && count_per_step_ != 0) {
    const NameTotal& total = totals[last_scope_];
    const uint64_t count = total.count - at_mark_.count;
    if (count == 0) return std::nullopt;
    if (closing_scope_ != 0 && count == count_per_step_ &&
        total.last_end_ns > mark_ns_) {
      const int64_t step_ns = total.last_end_ns - mark_ns_;
      const int64_t outside_ns = step_ns - (total.total_ns - at_mark_.total_ns);
      if (step_ns < min_ns_ / 2 || outside_ns > 2 * max_ns_) {
        return std::nullopt;
      }
      return total.last_end_ns;
    }
  }
  if (!stop_ns) return std::nullopt;
  const int64_t step_ns = *stop_ns - mark_ns_;
  return step_ns > min_ns_ - min_ns_ / 8 && step_ns <= max_ns_ + max_ns_ / 4
             ? stop_ns
             : std::nullopt;
}

}  // namespace gpuprof::recorder
