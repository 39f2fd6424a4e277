// The regression check of `gpuprof diff --fail-above`: decides which rows fail.
// A row (change.h) is the time of one scope, kernel, copy or call before and
// after a change, and its noise is the largest difference that is not
// statistically significant. docs/compare.md lists the rules.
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

// Sets `fails` in each row. `limit` is the allowed slowdown, 0.05 for 5%. Three
// kinds of row are exempt: small rows, start-up calls such as MPI_Init, and, if
// the run as a whole is within the limit, rows that only wait longer for MPI or
// a GPU. No row is exempt with `selected_by_name`, which says that the user
// selected the rows with --name.
GateResult ApplyGate(double limit, bool selected_by_name,
                     std::vector<Change>& changes);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_
