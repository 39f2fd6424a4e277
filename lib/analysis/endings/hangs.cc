// Diagnoses a hang from the graph of which rank waits for which (wait_graph.h).
// Finds the ranks that are stuck in an unusually long wait, and follows their
// waits to the cause: a deadlock, or a rank that died, exited or never entered
// the operation. A "blocker" is a rank that a wait depends on, and an "ending"
// is a trace's record of a fatal signal, _exit, exec or MPI_Abort.
#include "analysis/endings/hangs.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpuprof::analysis {
namespace {

using Fate = EndState::Fate;
using ThreadState = ThreadEnd::State;

// A shorter wait never counts as stuck.
constexpr int64_t kMinStuckNs = 500'000'000;
// If every rank has entered an operation, the operation may just be large. It
// counts as stalled only after this long.
constexpr int64_t kMinStalledNs = 5'000'000'000;
// The margin for comparing the times of two ranks.
constexpr int64_t kMarginNs = 250'000'000;
// An exiting process may close its connections this long before its trace ends.
constexpr int64_t kMaxExitNs = 2'000'000'000;
// With the default flush interval, a live rank writes to its trace well within
// this time. An idle rank writes less often, so TraceStoppedDuring() adds 1/32
// of the wait's length.
constexpr int64_t kMaxSilenceNs = 3'000'000'000;
// The most waits of a deadlock's cycle that its message lists.
constexpr size_t kMaxListedLinks = 8;

// Whether the process ended of its own accord, or stopped recording.
bool HasExited(const EndState& rank) {
  using Kind = format::Ending::Kind;
  return !rank.finalized && !rank.has_failed_wait() &&
         (rank.fate == Fate::kClosed ||
          (rank.ending && (rank.ending->kind == Kind::kExit ||
                           rank.ending->kind == Kind::kExec)));
}

// Whether the trace of `blocker` stopped before or during `wait`, although a
// live rank would have kept writing.
bool TraceStoppedDuring(const EndState& blocker, const WaitGraph::Wait& wait) {
  if (blocker.fate != Fate::kSilent || wait.rank->fate == Fate::kSilent) {
    return false;
  }
  const ThreadEnd& thread = *wait.thread;
  if (blocker.end_ns < thread.since_ns + kMarginNs) {
    return thread.until_ns > blocker.end_ns;
  }
  return thread.until_ns - blocker.end_ns >
         kMaxSilenceNs + thread.for_ns() / 32;
}

// Whether `blocker` exited before `wait` ended, and so explains the wait.
bool ExitedDuring(const EndState& blocker, const WaitGraph::Wait& wait) {
  const ThreadEnd& thread = *wait.thread;
  // A long wait that failed while the blocker was alive has timed out.
  const int64_t grace_ns = thread.state != ThreadState::kWaitFailed ? -kMarginNs
                           : thread.for_ns() < kMaxExitNs / 2       ? kMaxExitNs
                                                                    : kMarginNs;
  return HasExited(blocker) && blocker.end_ns < thread.until_ns + grace_ns;
}

// Returns the thread that communicated last, which represents the rank in
// messages.
const ThreadEnd& LastCommunicatingThread(const EndState& rank) {
  return *absl::c_max_element(rank.threads, [](const auto& a, const auto& b) {
    return std::pair(a.for_ns() > 0, a.since_ns) <
           std::pair(b.for_ns() > 0, b.since_ns);
  });
}

}  // namespace

HangFinder::HangFinder(const EndStates& job, const WaitGraph& graph)
    : job_(job), graph_(graph) {
  for (const EndState& rank : job.ranks()) {
    if (rank.ending && !rank.finalized) {
      first_ending_ns_ = std::min(first_ending_ns_, rank.ending->time_ns);
    }
  }
  std::map<uint32_t, int64_t> waited_ns;
  for (const WaitGraph::Target& target : graph.targets()) {
    for (const auto& [rank, thread, event] : target.waits) {
      if (!IsStuck(*rank, *thread) ||
          (thread->state == ThreadState::kHasBegun &&
           target.blockers.empty())) {
        continue;
      }
      int64_t& ns = waited_ns[rank->rank()];
      ns = std::max(ns, TimeBeforeEnding(*thread));
    }
  }
  for (const auto& [rank, ns] : waited_ns) {
    stuck_.insert(rank);
    waited_ns_ += ns;
    longest_wait_ns_ = std::max(longest_wait_ns_, ns);
  }
}

int64_t HangFinder::TimeBeforeEnding(const ThreadEnd& thread) const {
  return std::min(thread.until_ns, first_ending_ns_) - thread.since_ns;
}

bool HangFinder::IsStuck(const EndState& rank, const ThreadEnd& thread) const {
  if (rank.fate == Fate::kDump) return true;
  const int64_t ns = TimeBeforeEnding(thread);
  // A wait that failed before any rank had ended has timed out, even if earlier
  // waits were as long.
  const bool timed_out = thread.state == ThreadState::kWaitFailed &&
                         thread.until_ns + kMarginNs < first_ending_ns_;
  return ns >= kMinStuckNs && (timed_out || ns / 2 >= thread.usual_ns);
}

bool HangFinder::MadeNoRecentProgress(const EndState& rank) const {
  const ThreadEnd& thread = LastCommunicatingThread(rank);
  // for_ns() is zero for a rank that records sums instead of individual calls,
  // because the time of its last call is unknown.
  return rank.fate == Fate::kDump || thread.for_ns() == 0 || rank.finalized ||
         TimeBeforeEnding(thread) >= kMarginNs;
}

bool HangFinder::WasHeldUp(const EndState& rank) const {
  return stuck_.contains(rank.rank()) || rank.has_failed_wait();
}

RankSet HangFinder::BlockersWhere(
    bool (*is_gone)(const EndState&, const WaitGraph::Wait&)) const {
  RankSet gone;
  for (const WaitGraph::Target& target : graph_.targets()) {
    // Prefer a wait with a known end to a wait in a trace that just stops, and
    // then the longest wait.
    const auto weight = [](const WaitGraph::Wait& wait) {
      return std::pair(wait.rank->fate != Fate::kSilent, wait.thread->for_ns());
    };
    const WaitGraph::Wait& wait =
        *std::ranges::max_element(target.waits, {}, weight);
    const ThreadEnd& thread = *wait.thread;
    const int64_t ns = TimeBeforeEnding(thread);
    const bool is_unusual = thread.state == ThreadState::kWaitFailed ||
                            (ns >= kMarginNs && ns / 2 >= thread.usual_ns);
    if (target.kind == WaitGraph::Target::Kind::kAnyPeer) continue;
    for (const uint32_t rank : target.blockers) {
      const EndState* blocker = graph_.StateOf(rank);
      // A recorded ending shows by itself that the rank is gone.
      if (blocker != nullptr && (is_unusual || blocker->ending) &&
          is_gone(*blocker, wait)) {
        gone.insert(rank);
      }
    }
  }
  return gone;
}

Verdict HangFinder::Blame(Verdict::Kind kind, RankSet culprits) const {
  Verdict verdict = {.kind = kind, .rank = *culprits.begin()};
  if (const EndState* state = graph_.StateOf(*verdict.rank)) {
    verdict.scope = state->ending && HasExited(*state)
                        ? state->ending_scope
                        : LastCommunicatingThread(*state).scope;
  }
  verdict.culprits = std::move(culprits);
  return verdict;
}

std::optional<Verdict> HangFinder::FindVanishedRank() const {
  RankSet gone = BlockersWhere(TraceStoppedDuring);
  if (gone.empty()) return std::nullopt;
  // A launcher may kill further ranks before they have saved their traces.
  const bool is_one = gone.size() == 1;
  Verdict verdict = Blame(Verdict::Kind::kVanished, std::move(gone));
  verdict.message = absl::StrCat(
      is_one ? RanksPhrase(verdict.culprits)
             : "At least one of " + RanksPhrase(verdict.culprits, "rank"),
      " died without recording an ending, and the other ranks then waited for "
      "it.");
  if (!is_one) {
    verdict.rank.reset();
    verdict.scope = format::kNoId;
  } else if (verdict.scope != format::kNoId) {
    absl::StrAppend(&verdict.message, " Its last saved record is",
                    InScopePhrase(job_.names(), verdict.scope),
                    ", but it may have run on for one flush interval.");
  }
  return verdict;
}

std::optional<Verdict> HangFinder::FindEarlyExit() const {
  RankSet gone = BlockersWhere(ExitedDuring);
  if (gone.empty()) {
    // MPICH's launcher kills the other ranks at once, so no wait is recorded.
    int64_t exit_ns = INT64_MAX;
    int64_t silent_ns = 0;
    for (const EndState& rank : job_.ranks()) {
      if (rank.fate == Fate::kSilent) {
        silent_ns = std::max(silent_ns, rank.end_ns);
      } else if (rank.uses_mpi && HasExited(rank)) {
        gone.insert(rank.rank());
        exit_ns = std::min(exit_ns, rank.end_ns);
      } else {
        return std::nullopt;
      }
    }
    if (2 * gone.size() > job_.ranks().size() ||
        silent_ns - kMarginNs > exit_ns) {
      return std::nullopt;
    }
  }
  std::erase_if(
      gone, [this](uint32_t rank) { return graph_.stale().contains(rank); });
  if (gone.empty()) return std::nullopt;
  Verdict verdict = Blame(Verdict::Kind::kEarlyExit, std::move(gone));
  const std::optional<format::Ending>& ending =
      graph_.StateOf(verdict.rank.value())->ending;
  verdict.message =
      absl::StrCat(RanksPhrase(verdict.culprits),
                   ending ? " called " + EndingName(*ending)
                          : " exited, or stopped recording,",
                   ending ? InScopePhrase(job_.names(), verdict.scope) : "",
                   " before the other ranks had finished.");
  return verdict;
}

Verdict HangFinder::DeadlockVerdict(const RankSet& deadlocked) const {
  const std::vector<WaitGraph::Link> cycle = graph_.CycleIn(deadlocked);
  // Prefer to point to a wait for a message. A collective, which other ranks
  // have entered too, is unlikely to be where the program went wrong.
  const auto message = absl::c_find_if(cycle, [](const WaitGraph::Link& link) {
    return link.wait.event->kind != format::CommEvent::Kind::kCollective;
  });
  const WaitGraph::Wait& first =
      (message != cycle.end() ? *message : cycle.front()).wait;
  std::vector<std::string> links;
  for (const auto& [wait, blocker] : cycle) {
    if (links.size() == kMaxListedLinks) {
      links.emplace_back("and so on");
      break;
    }
    links.push_back(absl::StrCat(
        "rank ", wait.rank->rank(), " waits for rank ", blocker, " (",
        wait.thread->call == format::kNoId ? "a call"
                                           : job_.names()[wait.thread->call],
        InScopePhrase(job_.names(), wait.thread->scope), ", for ",
        AwaitedPhrase(job_, *wait.event), ")"));
  }
  const std::string subject = deadlocked.size() == 2
                                  ? absl::StrCat("Ranks ", *deadlocked.begin(),
                                                 " and ", *deadlocked.rbegin())
                                  : RanksPhrase(deadlocked);
  return {.kind = Verdict::Kind::kDeadlock,
          .message =
              absl::StrCat(subject, deadlocked.size() == 1 ? " is" : " are",
                           " in a deadlock: ", absl::StrJoin(links, "; "), "."),
          .culprits = deadlocked,
          .rank = first.rank->rank(),
          .scope = first.thread->scope};
}

Verdict HangFinder::AbsenceVerdict(const RankSet& absent) const {
  Verdict verdict = Blame(Verdict::Kind::kAbsent, absent);
  // Find a wait that the first culprit holds up. Prefer the wait of a stuck
  // rank, and then a wait for a collective.
  const WaitGraph::Wait* held_up = nullptr;
  for (const WaitGraph::Target& target : graph_.targets()) {
    if (!target.blockers.contains(verdict.rank.value())) continue;
    for (const WaitGraph::Wait& wait : target.waits) {
      if (held_up == nullptr || (!stuck_.contains(held_up->rank->rank()) &&
                                 stuck_.contains(wait.rank->rank()))) {
        held_up = &wait;
      }
    }
  }
  std::string& text = verdict.message = RanksPhrase({verdict.rank.value()});
  if (held_up == nullptr) {
    text += " holds up the other ranks.";
  } else if (const format::CommEvent& event = *held_up->event;
             event.kind == format::CommEvent::Kind::kCollective) {
    // For these vague kinds of collective, the name of the blocking call is
    // more informative.
    const bool use_name = event.request == 0 &&
                          held_up->thread->call != format::kNoId &&
                          (event.collective == format::Collective::kUnknown ||
                           event.collective >= format::Collective::kUneven);
    absl::StrAppend(&text, " never entered ",
                    use_name
                        ? absl::string_view(job_.names()[held_up->thread->call])
                        : CollectivePhrase(event.collective),
                    " (", AwaitedPhrase(job_, event), ").");
  } else {
    const bool is_send = event.kind == format::CommEvent::Kind::kSend;
    absl::StrAppend(&text, " never ", is_send ? "received" : "sent",
                    " the message for which rank ", held_up->rank->rank(),
                    " waits.");
  }
  const EndState* state = graph_.StateOf(verdict.rank.value());
  if (state == nullptr) {
    text += " There is no trace of it.";
  } else if (const ThreadEnd& thread = LastCommunicatingThread(*state);
             !thread.awaits.empty()) {
    absl::StrAppend(&text, " It is still in an earlier operation, ",
                    AwaitedPhrase(job_, thread.awaits[0]),
                    InScopePhrase(job_.names(), thread.scope),
                    ", which no other rank holds up.");
  } else if (thread.scope != format::kNoId) {
    absl::StrAppend(&text, " It was", InScopePhrase(job_.names(), thread.scope),
                    ".");
  }
  if (absent.size() > 1) {
    absl::StrAppend(
        &text, " The waits also lead to ",
        RanksPhrase({std::next(absent.begin()), absent.end()}, "rank"), ".");
  }
  return verdict;
}

std::optional<Verdict> HangFinder::FindHang() const {
  if (stuck_.empty()) return std::nullopt;
  const WaitGraph::Roots roots = graph_.RootsOf(stuck_);
  // A rank that has only begun a nonblocking collective need not be waiting for
  // it. If the other ranks of the cycle are blocked, that rank could still
  // proceed, so it is blamed instead of a deadlock being reported.
  RankSet unblocked;
  bool all_quiet = true;
  for (const uint32_t rank : roots.deadlocked) {
    const EndState& state = *graph_.StateOf(rank);
    all_quiet &= MadeNoRecentProgress(state);
    if (absl::c_all_of(state.threads, [](const ThreadEnd& thread) {
          return thread.awaits.empty();
        })) {
      unblocked.insert(rank);
    }
  }
  if (!roots.deadlocked.empty() && all_quiet) {
    return unblocked.empty() || unblocked == roots.deadlocked
               ? DeadlockVerdict(roots.deadlocked)
               : AbsenceVerdict(unblocked);
  }
  RankSet absent;
  RankSet unknown;
  for (const uint32_t rank : roots.leaves) {
    const EndState* state = graph_.StateOf(rank);
    if (state == nullptr || graph_.stale().contains(rank)) {
      unknown.insert(rank);
    } else if (MadeNoRecentProgress(*state)) {
      absent.insert(rank);
    }
  }
  if (!absent.empty()) return AbsenceVerdict(absent);
  // The ranks that others wait for are still making progress.
  if (unknown.size() != roots.leaves.size() || !roots.deadlocked.empty()) {
    return std::nullopt;
  }
  if (unknown.size() == 1 && graph_.StateOf(*unknown.begin()) == nullptr) {
    return AbsenceVerdict(unknown);
  }
  if (!unknown.empty()) {
    return Verdict{.kind = Verdict::Kind::kAbsent,
                   .message = "The waits lead to " +
                              RanksPhrase(unknown, "rank") +
                              ", whose last state the traces do not show."};
  }
  const EndState& first = *graph_.StateOf(*stuck_.begin());
  if (longest_wait_ns_ < kMinStalledNs && first.fate != Fate::kDump) {
    return std::nullopt;
  }
  return Verdict{.kind = Verdict::Kind::kStalled,
                 .message =
                     "An operation does not finish, although every rank that "
                     "it needs has entered it.",
                 .scope = LastCommunicatingThread(first).scope};
}

}  // namespace gpuprof::analysis
