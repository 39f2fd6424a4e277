// Explains a job from what its ranks were waiting for when their traces ended:
// a hang, or a rank that had died or exited when others needed it.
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

  // Finds a rank whose trace just stops, as after SIGKILL, while other ranks
  // wait for it.
  [[nodiscard]] std::optional<Verdict> FindVanishedRank() const;
  // Finds a rank that exited instead of entering an operation in which other
  // ranks wait for it.
  [[nodiscard]] std::optional<Verdict> FindEarlyExit() const;
  // Finds a deadlock, a rank that never entered an operation, or an operation
  // that all ranks entered but that does not finish.
  [[nodiscard]] std::optional<Verdict> FindHang() const;

 private:
  // How long the thread had been in its state when the first rank ended.
  [[nodiscard]] int64_t TimeBeforeEnding(const ThreadEnd& thread) const;
  [[nodiscard]] bool IsStuck(const EndState& rank,
                             const ThreadEnd& thread) const;
  // Whether the rank had made no progress in communication for at least 250 ms.
  // Also true if that is unknown.
  [[nodiscard]] bool MadeNoRecentProgress(const EndState& rank) const;
  // Returns the blockers (the ranks that others wait for) for which
  // `is_gone(blocker, wait)` holds, where `wait` is the longest wait for an
  // operation that the blocker holds up. That wait must have failed or been
  // unusually long, unless the blocker recorded how it ended.
  [[nodiscard]] RankSet BlockersWhere(
      bool (*is_gone)(const EndState&, const WaitGraph::Wait&)) const;
  // Makes a verdict that blames `culprits`, and names the first with its scope.
  [[nodiscard]] Verdict Blame(Verdict::Kind kind, RankSet culprits) const;
  [[nodiscard]] Verdict DeadlockVerdict(const RankSet& deadlocked) const;
  [[nodiscard]] Verdict AbsenceVerdict(const RankSet& absent) const;

  const EndStates& job_;
  const WaitGraph& graph_;
  // The time of the first fatal signal, _exit, exec or MPI_Abort of a rank that
  // had not finalized.
  int64_t first_ending_ns_ = INT64_MAX;
  RankSet stuck_;
  WideInt waited_ns_ = 0;
  int64_t longest_wait_ns_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_HANGS_H_
