// Turns the MPI or NCCL wait states of one kind, such as late senders, into a
// finding. A wait state is time that a rank spends in a call because another
// rank is late. communication.cc and overlap.cc share this function.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_WAIT_FINDINGS_H_
#define GPUPROF_LIB_ANALYSIS_RULES_WAIT_FINDINGS_H_

#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/communication/wait_states.h"
#include "analysis/framework/rule.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {

// Returns the finding named `rule` for the wait states of `kind`. `remedy` is
// its advice to the user. If there are no such wait states, the finding's count
// is zero, and `gpuprof advise` drops it. `reason` completes the sentence "N
// calls waited T" and starts with a space. The finding names the rank that
// caused the most waiting, and the scopes that the late ranks were busy in.
inline Finding WaitFinding(const WaitStates::Result& waits,
                           WaitStates::Kind kind, absl::string_view rule,
                           const char* reason, absl::string_view remedy) {
  Finding finding = {.rule = rule, .remedy = remedy};
  std::map<uint32_t, WideInt> by_rank;
  for (const auto& [cause, sum] : waits.by_cause) {
    if (cause.kind != kind) continue;
    finding.tally.Add({cause.site.busy_scope}, sum.ns, sum.count);
    by_rank[cause.rank] += sum.ns;
  }
  if (by_rank.empty()) return finding;
  const auto& [rank, ns] = *absl::c_max_element(
      by_rank,
      [](const auto& a, const auto& b) { return a.second < b.second; });
  finding.evidence = absl::StrCat(
      Counted(finding.tally.count, "call", "calls"), " waited ",
      Time(finding.tally.cost_ns), reason, ". Rank ", rank,
      " caused the largest share: ", Percent(ns, finding.tally.cost_ns), ".");
  finding.rank = rank;
  return finding;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_WAIT_FINDINGS_H_
