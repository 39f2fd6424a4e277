// Chooses the location in the program that a finding names under "Where". A
// finding's cost is recorded per site, which is a scope, a PyTorch operator and
// a CUDA call, and may be spread over many sites.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_FINDING_LOCATION_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_FINDING_LOCATION_H_

#include "analysis/framework/rule.h"
#include "analysis/framework/table.h"
#include "analysis/trackers/host_tracker.h"

namespace gpuprof::analysis {

// Returns the cells of the columns `scope` and `scope_share`: a location and
// its share of the finding's cost. The location is the first of these that
// exists:
//   1. a site with at least 50% of the cost;
//   2. sites whose names differ only in numbers, with at least 20% together.
//      "IO 1" and "IO 2" are shown as "IO #";
//   3. the innermost enclosing scope with at least 50%;
//   4. "(spread out)".
// A finding without sites gets the location that its rule gave, if any, and no
// share. `enclosing` maps each scope to its parent scope.
Row LocateFinding(const Finding& finding,
                  const HostTracker::Enclosing& enclosing,
                  const reader::NameTable& names);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_FINDING_LOCATION_H_
