// Reads a job once, and says what to fix.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_ADVICE_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_ADVICE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// A finding with less than this share at stake is a minor one.
inline constexpr double kShareThatMatters = 0.01;

struct Advice {
  // Its title sums the job up. One row a finding, the dearest first.
  Table findings;
  std::vector<std::string> warnings;
  // Otherwise its title says only that there is nothing to advise on.
  bool has_verdict = false;
};

// Adds all rules to `pass`. Call the result after the pass has run.
std::function<Advice()> AddAdvice(AnalysisPass& pass);

// Runs a pass for the rules alone.
absl::StatusOr<Advice> ComputeAdvice(const reader::JobRequest& job,
                                     const Filter& filter);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_ADVICE_H_
