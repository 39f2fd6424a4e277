// Chooses the place that a finding names.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_FINDING_PLACE_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_FINDING_PLACE_H_

#include "analysis/framework/rule.h"
#include "analysis/framework/table.h"
#include "analysis/trackers/host_tracker.h"

namespace gpuprof::analysis {

// The narrowest place that holds a real share of the finding, and that share.
Row PlaceOf(const Finding& finding, const HostTracker::Enclosing& enclosing,
            const reader::NameTable& names);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_FINDING_PLACE_H_
