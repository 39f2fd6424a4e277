// The entry point of `gpuprof advise`. Runs all rules (rules/all.h) over a
// job's traces, and collects their findings in one table. A rule is one check,
// and a finding is a problem that it found, with the time that a fix could save
// and a remedy.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_ADVICE_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_ADVICE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// A finding is minor if its potential saving is less than this share of the
// job's time. Most rules' minor findings are left out.
inline constexpr double kMinSignificantShare = 0.01;

struct Advice {
  // One row per finding, the largest saving first, except that the findings
  // hang and stuck-kernel come before all others. The table's title summarizes
  // the job.
  Table findings;
  std::vector<std::string> warnings;
  // Whether the title assesses the job's GPU or MPI time. If false, the title
  // only explains why there is little to give advice on.
  bool has_assessment = false;
};

// Adds all rules to `pass`, one reading of the traces that other analyses can
// share, as they do for the HTML report. Call the returned function after the
// pass has run.
std::function<Advice()> AddAdvice(AnalysisPass& pass);

// Reads the job in a pass that computes the advice and nothing else.
absl::StatusOr<Advice> ComputeAdvice(const reader::JobRequest& job,
                                     const Filter& filter);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_ADVICE_H_
