// Finds the root cause of a job that crashed, hung or was killed. Weighs the
// verdicts from how the processes ended (failures.h) against those from what
// the ranks were waiting for (mismatch.h, hangs.h), and reports the cause that
// came first.
#include "analysis/endings/diagnosis.h"

#include <csignal>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "analysis/endings/failures.h"
#include "analysis/endings/hangs.h"
#include "analysis/endings/mismatch.h"
#include "analysis/endings/wait_graph.h"

namespace gpuprof::analysis {
namespace {

bool IsInterrupted(const EndState& rank) {
  return HasCrashed(rank) || rank.has_failed_wait() ||
         (!rank.finalized && rank.fate != EndState::Fate::kClosed);
}

// Whether the process chose to end, as a watchdog or an error handler does.
bool HasGivenUp(const EndState& failed) {
  return failed.ending.value().kind != format::Ending::Kind::kSignal ||
         failed.ending.value().code == SIGABRT;
}

// Returns the cause that the ranks' waits show, if any.
std::optional<Verdict> VerdictOnWaits(const EndStates& job,
                                      const WaitGraph& graph,
                                      const HangFinder& hangs) {
  if (auto verdict = FindMismatch(job, graph)) return verdict;
  if (auto verdict = hangs.FindVanishedRank()) return verdict;
  if (auto verdict = hangs.FindEarlyExit()) return verdict;
  return hangs.FindHang();
}

// Returns the verdict on the ranks. `outcome` says how they ended. `cause` is a
// hang, mismatch or lost rank that explains the outcome, and takes precedence.
std::optional<Verdict> VerdictOnRanks(const EndStates& job,
                                      const WaitGraph& graph) {
  const HangFinder hangs(job, graph);
  const std::vector<const EndState*> failed = FirstFailures(job.ranks());
  std::optional<Verdict> outcome = failed.empty()
                                       ? InterruptionVerdict(job, job.ranks())
                                       : FailureVerdict(job, failed);
  std::optional<Verdict> cause;
  if (failed.empty()) {
    cause = VerdictOnWaits(job, graph, hangs);
  } else if (HasGivenUp(*failed.front())) {
    const bool was_held_up = absl::c_any_of(
        failed, [&](const EndState* rank) { return hangs.WasHeldUp(*rank); });
    cause = was_held_up ? VerdictOnWaits(job, graph, hangs)
                        : FindMismatch(job, graph);
  }
  if (!cause) {
    if (outcome && failed.empty() && !outcome->rank) {
      outcome->message += " No rank is known to be stuck.";
    }
    return outcome;
  }
  if (cause->is_hang()) {
    cause->waited_ns = hangs.waited_ns();
    if (outcome) cause->message += " " + outcome->message;
  }
  return cause;
}

// Returns a verdict on the processes that are not communicating ranks, such as
// data loaders. There is a verdict only if such a process failed, or if the job
// has no ranks and all its processes were terminated.
std::optional<Verdict> VerdictOnOthers(const EndStates& job) {
  const std::vector<const EndState*> failed = FirstFailures(job.others());
  if (!failed.empty()) return FailureVerdict(job, failed);
  if (job.ranks().empty() && absl::c_all_of(job.others(), WasTerminated)) {
    return InterruptionVerdict(job, job.others());
  }
  return std::nullopt;
}

}  // namespace

Diagnosis Diagnose(EndStates& job) {
  job.Complete();
  Diagnosis diagnosis = {.is_interrupted =
                             absl::c_any_of(job.ranks(), IsInterrupted)};
  if (diagnosis.is_interrupted) {
    const WaitGraph graph(job);
    diagnosis.sentences = graph.Sentences();
    diagnosis.awaited = graph.Awaited();
    diagnosis.stale = graph.stale();
    if (std::optional<Verdict> verdict = VerdictOnRanks(job, graph)) {
      diagnosis.verdicts.push_back(*std::move(verdict));
    }
  }
  if (std::optional<Verdict> verdict = VerdictOnOthers(job)) {
    // A helper process that crashes makes its rank exit, and the launcher then
    // terminates the job.
    std::vector<Verdict>& verdicts = diagnosis.verdicts;
    const bool comes_first =
        !verdicts.empty() && (verdicts[0].kind == Verdict::Kind::kEarlyExit ||
                              verdicts[0].kind >= Verdict::Kind::kTerminated);
    verdicts.insert(comes_first ? verdicts.begin() : verdicts.end(),
                    *std::move(verdict));
  }
  return diagnosis;
}

}  // namespace gpuprof::analysis
