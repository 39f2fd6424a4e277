// Explains a job that did not end normally. One failure causes others: a crash
// makes ranks wait, and a hang makes a watchdog abort. The diagnosis looks for
// the failure that came first.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_DIAGNOSIS_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_DIAGNOSIS_H_

#include <string>
#include <vector>

#include "analysis/endings/end_states.h"
#include "analysis/endings/verdict.h"

namespace gpuprof::analysis {

struct Diagnosis {
  // Whether any rank ended abnormally, is still running or had a wait fail.
  bool is_interrupted = false;
  // At most one verdict on the ranks, and one on the other processes, such as
  // data loaders. The root cause comes first.
  std::vector<Verdict> verdicts;
  // Sentences that say which ranks waited for which. This field and the next
  // two are empty unless `is_interrupted`.
  std::vector<std::string> sentences;
  RankSet awaited;  // The ranks that others waited for.
  RankSet stale;    // The ranks that ran on after their traces ended.
};

// Call it after all processes have been merged into `job`.
Diagnosis Diagnose(EndStates& job);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_DIAGNOSIS_H_
