// The findings on a job that did not end normally: crash, abort, early-exit,
// hang, terminated and still-running. Diagnose() decides which applies, and
// this rule adds the remedy. Only a hang has a cost, the time that ranks
// waited.
#include <algorithm>

#include "analysis/endings/diagnosis.h"
#include "analysis/rules/all.h"

namespace gpuprof::analysis {
namespace {

struct EndingAdvice {
  absl::string_view rule;
  absl::string_view remedy;
};

EndingAdvice AdviceOn(Verdict::Kind kind) {
  switch (kind) {
    using enum Verdict::Kind;
    case kCrash:
      return {"crash",
              "Look for the cause in that scope, with the program's error "
              "output, a core file or a sanitizer."};
    case kVanished:
      return {"crash",
              "SIGKILL leaves no record. Check the kernel's log on that host "
              "for the out-of-memory killer, and the scheduler's log for a "
              "memory limit or a failed node."};
    case kAbort:
      return {"abort",
              "The program or a library gave up. That rank's error output "
              "should say why."};
    case kEarlyExit:
      return {"early-exit",
              "Read that rank's error output, for example for an uncaught "
              "exception. If there is none, check that all ranks run the same "
              "number of iterations."};
    case kMismatch:
      return {"hang",
              "All ranks of a communicator must call the same collectives in "
              "the same order, with matching sizes and roots. Look for a "
              "condition that differs between ranks. --report hang shows where "
              "each rank stopped."};
    case kDeadlock:
      return {"hang",
              "Change the order of the calls on one of these ranks, or use "
              "MPI_Sendrecv or nonblocking calls. --report hang shows where "
              "each rank stopped."};
    case kAbsent:
      return {
          "hang",
          "Find out what that rank was doing; the others only wait for it. "
          "--report hang shows where each rank stopped. A rank that is just "
          "far slower than before looks the same."};
    case kStalled:
      return {
          "hang",
          "Check the network, the GPUs and the communication library's log. "
          "--report hang shows where each rank stopped. An operation that "
          "is just slow looks the same."};
    case kTerminated:
      return {
          "terminated",
          "Check the scheduler's time and memory limits, or whether someone "
          "canceled the job. The other findings cover the time until then."};
    case kRunning:
      break;
  }
  return {"still-running",
          "The other findings cover the time so far. Run this command again "
          "when the job has ended."};
}

class EndingsRule final : public Rule {
 public:
  explicit EndingsRule(ProcessContext& context)
      : Rule(context), states_(context.Use<EndStates>()) {}

  // The rule has no state of its own; EndStates merges the processes.
  void Merge(EndingsRule& /*later*/) {}

  std::vector<Finding> Finish() override {
    WideInt ranks_ns = 0;
    for (const EndState& rank : states_.ranks()) ranks_ns += rank.recorded_ns;
    std::vector<Finding> findings;
    for (const Verdict& verdict : Diagnose(states_).verdicts) {
      const auto [rule, remedy] = AdviceOn(verdict.kind);
      findings.push_back(
          {.rule = rule,
           .tally = {.count = std::max<size_t>(verdict.culprits.size(), 1),
                     .cost_ns = verdict.waited_ns},
           .evidence = verdict.message,
           .remedy = remedy,
           .always_shown = true,
           .place =
               verdict.scope == format::kNoId ? "" : names()[verdict.scope],
           .rank = verdict.rank,
           // With 0, the finding has no share.
           .whole_ns = verdict.waited_ns != 0 ? ranks_ns : 0,
           // Show the finding first, unless a signal ended a job without ranks:
           // a signal is the usual way to stop a profiled server.
           .shown_first = !states_.ranks().empty() ||
                          verdict.kind != Verdict::Kind::kTerminated,
           .python_line = PythonLineOf(verdict)});
    }
    return findings;
  }

 private:
  // Returns the line at which the rank that is to blame for a hang has stayed.
  [[nodiscard]] std::string PythonLineOf(const Verdict& verdict) const {
    for (const EndState& rank : states_.ranks()) {
      if (!verdict.is_hang() || rank.rank() != verdict.rank) continue;
      for (const ThreadEnd& thread : rank.threads) {
        if (thread.python_line != format::kNoId) {
          return names()[thread.python_line];
        }
      }
    }
    return "";
  }

  EndStates& states_;
};

}  // namespace

const RuleKind kEndingsRule = {FactoryOf<EndingsRule>()};

}  // namespace gpuprof::analysis
