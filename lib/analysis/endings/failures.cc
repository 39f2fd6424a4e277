// Finds the process of a job that crashed, aborted or was terminated first, and
// writes the verdict (the explanation for the user). It works from each trace's
// "ending": the record of a fatal signal, _exit, exec or MPI_Abort.
#include "analysis/endings/failures.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Ending;
using Fate = EndState::Fate;

// Two endings closer in time than this may appear in the wrong order, because
// the hosts' clocks differ.
constexpr int64_t kClockSlackNs = 100'000'000;
// A launcher sends its signal to all ranks within this time.
constexpr int64_t kSignalSpreadNs = 500'000'000;

// Whether the process crashed, called MPI_Abort, or is a rank that called _exit
// with an error before MPI_Finalize returned.
bool HasFailed(const EndState& state) {
  if (!state.ending) return false;
  const Ending& ending = *state.ending;
  return HasCrashed(state) || ending.kind == Ending::Kind::kAbort ||
         (ending.kind == Ending::Kind::kExit && ending.code != 0 &&
          !state.threads.empty() && !state.finalized);
}

// Returns the state with the earliest ending for which `accept` returns true.
const EndState* Earliest(absl::Span<const EndState> states,
                         bool (*accept)(const EndState&)) {
  const EndState* first = nullptr;
  for (const EndState& state : states) {
    if (accept(state) &&
        (first == nullptr ||
         state.ending.value().time_ns < first->ending.value().time_ns)) {
      first = &state;
    }
  }
  return first;
}

// Returns text such as "Rank 2" or "Process 4711 (python) of rank 2".
std::string ProcessPhrase(const EndState& state) {
  const format::Process& process = state.process;
  if (!state.threads.empty()) return RanksPhrase({state.rank()});
  return absl::StrCat("Process ", process.pid, " (", process.program, ")",
                      process.rank ? " of " : "",
                      process.rank ? RanksPhrase({state.rank()}, "rank") : "");
}

// The scope that most of the processes were in.
format::NameId CommonScope(const EndStates& job,
                           absl::Span<const EndState> states) {
  std::map<std::string, std::pair<size_t, format::NameId>> counts;
  for (const EndState& state : states) {
    const format::NameId scope =
        state.threads.empty() ? state.ending_scope : state.threads[0].scope;
    if (scope == format::kNoId) continue;
    auto& [count, id] = counts[job.names()[scope]];
    ++count;
    id = scope;
  }
  const auto most = absl::c_max_element(
      counts, [](auto& a, auto& b) { return a.second.first < b.second.first; });
  return most == counts.end() ? format::NameId(format::kNoId)
                              : most->second.second;
}

// Whether the signal went to `first` alone: each other rank outlived it, or had
// a wait fail when it died.
bool WasSingledOut(const EndState& first, absl::Span<const EndState> states) {
  size_t outlived = 0;
  for (const EndState& state : states) {
    if (&state == &first) continue;
    const int64_t end_ns = state.ending ? state.ending->time_ns : state.end_ns;
    if (end_ns > first.ending.value().time_ns + kSignalSpreadNs ||
        (!state.ending && state.has_failed_wait())) {
      ++outlived;
    } else if (state.fate != Fate::kSilent) {
      return false;
    }
  }
  return outlived != 0 && !first.threads.empty();
}

Verdict SignalVerdict(const EndStates& job, absl::Span<const EndState> states,
                      const EndState& first) {
  const std::string how =
      absl::StrCat(" was terminated",
                   first.ending.value().from_outside ? " from outside" : "",
                   " by ", EndingName(first.ending.value()));
  const std::string when =
      " after " + Time(first.recorded_ns) + " of recording";
  if (!WasSingledOut(first, states)) {
    return {.kind = Verdict::Kind::kTerminated,
            .message = "The job" + how + when + ".",
            .scope = CommonScope(job, states)};
  }
  const format::NameId scope = first.threads[0].scope;
  return {.kind = Verdict::Kind::kTerminated,
          .message = ProcessPhrase(first) + how +
                     InScopePhrase(job.names(), scope) + "," + when +
                     ", before the other ranks.",
          .culprits = {first.rank()},
          .rank = first.rank(),
          .scope = scope};
}

}  // namespace

bool HasCrashed(const EndState& state) {
  constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGILL,  SIGFPE, SIGABRT,
                                   SIGTRAP, SIGSYS, SIGPIPE, SIGXFSZ};
  return state.ending && state.ending->kind == Ending::Kind::kSignal &&
         !state.ending->from_outside &&
         absl::c_linear_search(kCrashSignals, state.ending->code);
}

bool WasTerminated(const EndState& state) {
  return state.ending && state.ending->kind == Ending::Kind::kSignal &&
         !HasCrashed(state) && !state.finalized;
}

std::vector<const EndState*> FirstFailures(absl::Span<const EndState> states) {
  const EndState* first = Earliest(states, HasFailed);
  const EndState* terminated = Earliest(states, WasTerminated);
  // A failure that follows the termination of a rank is only a consequence. The
  // termination of other processes is ignored, because data loaders and pool
  // workers are routinely terminated.
  if (first == nullptr ||
      (terminated != nullptr && !terminated->threads.empty() &&
       terminated->ending.value().time_ns + kClockSlackNs <
           first->ending.value().time_ns)) {
    return {};
  }
  std::vector<const EndState*> failed = {first};
  for (const EndState& state : states) {
    if (&state != first && HasFailed(state) &&
        state.ending.value().kind == first->ending.value().kind &&
        state.ending.value().code == first->ending.value().code) {
      failed.push_back(&state);
    }
  }
  return failed;
}

Verdict FailureVerdict(const EndStates& job,
                       absl::Span<const EndState* const> failed) {
  const EndState& first = *failed.front();
  const Ending& ending = first.ending.value();
  Verdict verdict = {.rank = first.process.rank, .scope = first.ending_scope};
  std::string how = " died of " + EndingName(ending);
  if (ending.kind == Ending::Kind::kAbort) {
    verdict.kind = Verdict::Kind::kAbort;
    how = first.has_code
              ? absl::StrCat(" aborted with code ", ending.code, " (MPI_Abort)")
              : " called MPI_Abort";
  } else if (ending.kind == Ending::Kind::kExit) {
    verdict.kind = Verdict::Kind::kEarlyExit;
    how = absl::StrCat(" exited with status ", ending.code, " (_exit)");
  }
  verdict.message =
      ProcessPhrase(first) + how + InScopePhrase(job.names(), verdict.scope);
  for (const ThreadEnd& thread : first.threads) {
    if (thread.tid == ending.tid && thread.state == ThreadEnd::State::kInCall &&
        ending.kind != Ending::Kind::kAbort) {
      verdict.message += ", during a call of " + job.names()[thread.call];
    }
  }
  verdict.message += ".";
  RankSet later;
  for (const EndState* state : failed) {
    if (state->threads.empty()) continue;
    if (state != &first) later.insert(state->rank());
    // A rank that failed later in another scope may only have reacted to the
    // first failure, and so is not blamed.
    if (state->ending_scope == first.ending_scope) {
      verdict.culprits.insert(state->rank());
    }
  }
  if (!later.empty()) {
    verdict.message += " So did " + RanksPhrase(later, "rank") + ", later.";
  }
  return verdict;
}

std::optional<Verdict> InterruptionVerdict(const EndStates& job,
                                           absl::Span<const EndState> states) {
  if (const EndState* first = Earliest(states, WasTerminated)) {
    return SignalVerdict(job, states, *first);
  }
  std::map<Fate, size_t> counts;
  int64_t recorded_ns = 0;
  for (const EndState& state : states) {
    // Trace format 1.0 does not say what cut a recording short.
    const bool is_unknown =
        state.ending && state.ending->kind == Ending::Kind::kUnknown;
    ++counts[state.finalized || is_unknown ? Fate::kClosed : state.fate];
    recorded_ns = std::max(recorded_ns, state.recorded_ns);
  }
  const std::string after = " after " + Time(recorded_ns) + " of recording";
  Verdict verdict = {.kind = Verdict::Kind::kRunning,
                     .scope = CommonScope(job, states)};
  if (counts[Fate::kRunning] != 0) {
    verdict.message = "The job is still running" + after + ".";
  } else if (counts[Fate::kRecent] != 0) {
    verdict.message = "The job is still running on another host" + after +
                      ", unless it was killed moments ago.";
  } else if (counts[Fate::kSilent] == states.size() && !states.empty()) {
    verdict.kind = Verdict::Kind::kTerminated;
    verdict.message =
        "The job was terminated" + after +
        ". No rank recorded an ending, so it was probably by SIGKILL.";
  } else {
    return std::nullopt;
  }
  return verdict;
}

}  // namespace gpuprof::analysis
