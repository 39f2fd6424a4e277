// Decides which rows of a diff fail --fail-above.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_

#include <string>
#include <vector>

#include "analysis/compare/change.h"

namespace gpuprof::analysis {

struct GateResult {
  std::vector<std::string> failures;
  std::vector<std::string> too_noisy;  // Rows that may or may not be slower.
};

// Sets each row's `fails`. `limit` is 0.05 for 5%. Rows that the user has
// picked by name are judged whatever they are.
GateResult ApplyGate(double limit, bool rows_are_picked,
                     std::vector<Change>& changes);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_GATE_H_
