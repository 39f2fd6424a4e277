// The verdicts that follow from what the ranks were waiting for: a hang, or a
// rank that was gone when others needed it.
//
// A healthy job also has waiting ranks at any moment. So a wait counts as stuck
// only if it had lasted at least half a second when the first rank ended, and
// twice as long as any earlier wait in the same call and scope.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_HANGS_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_HANGS_H_

#include <cstdint>
#include <optional>

#include "analysis/endings/verdict.h"
#include "analysis/endings/wait_graph.h"

namespace gpuprof::analysis {

class HangFinder {
 public:
  // The arguments must outlive this object.
  HangFinder(const EndStates& job, const WaitGraph& graph);

  // Whether the rank was stuck, or had a wait fail.
  [[nodiscard]] bool WasHeldUp(const EndState& rank) const;
  // The sum over the stuck ranks of how long they waited.
  [[nodiscard]] WideInt waited_ns() const { return waited_ns_; }

  // A rank whose trace stops without an ending while others wait for it.
  [[nodiscard]] std::optional<Verdict> FindVanishedRank() const;
  // A rank that exited before an operation in which others wait for it.
  [[nodiscard]] std::optional<Verdict> FindEarlyExit() const;
  // A deadlock, a rank that never came, or an operation that does not finish.
  [[nodiscard]] std::optional<Verdict> FindHang() const;

 private:
  // How long the thread had been in its state when the first rank ended.
  [[nodiscard]] int64_t TimeBeforeEnding(const ThreadEnd& thread) const;
  [[nodiscard]] bool IsStuck(const EndState& rank,
                             const ThreadEnd& thread) const;
  // Whether the rank had not communicated for a while.
  [[nodiscard]] bool IsQuiet(const EndState& rank) const;
  // Returns the blockers for which `is_gone(blocker, wait)` holds, where `wait`
  // is the longest wait for them that failed or was unusually long.
  [[nodiscard]] RankSet BlockersWhere(
      bool (*is_gone)(const EndState&, const WaitGraph::Wait&)) const;
  // Makes a verdict that blames `culprits`, and names the first with its scope.
  [[nodiscard]] Verdict Blame(Verdict::Kind kind, RankSet culprits) const;
  [[nodiscard]] Verdict DeadlockVerdict(const RankSet& deadlocked) const;
  [[nodiscard]] Verdict AbsenceVerdict(const RankSet& absent) const;

  const EndStates& job_;
  const WaitGraph& graph_;
  int64_t first_ending_ns_ = INT64_MAX;
  RankSet stuck_;
  WideInt waited_ns_ = 0;
  int64_t longest_wait_ns_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_HANGS_H_
