// The regression check of `gpuprof diff --fail-above`: decides which rows fail.
// docs/compare.md lists the rules.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_

#include <string>
#include <vector>

#include "analysis/compare/change.h"

namespace gpuprof::analysis {

struct GateResult {
  std::vector<std::string> failures;  // One message per failed row.
  // One message per row that is over the limit but within its noise.
  std::vector<std::string> too_noisy;
};

// Sets `fails` in each row. `limit` is the allowed slowdown, 0.05 for 5%. Small
// rows, start-up calls and rows that only wait longer for MPI or a GPU, in a
// run that is no slower overall, are exempt, unless `selected_by_name` says
// that the user selected the rows with --name.
GateResult ApplyGate(double limit, bool selected_by_name,
                     std::vector<Change>& changes);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_
