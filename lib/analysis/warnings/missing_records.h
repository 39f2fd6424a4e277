// Determines which kinds of GPU record a job's traces lack, and provides the
// notes that the affected reports show.
#ifndef GPUPROF_LIB_ANALYSIS_WARNINGS_MISSING_RECORDS_H_
#define GPUPROF_LIB_ANALYSIS_WARNINGS_MISSING_RECORDS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

// A flag is true if the records are missing in any process. AnalysisPass
// computes this after reading a job, and offers it as missing().
struct MissingRecords {
  static MissingRecords Of(const reader::JobSummary& job);

  // Returns a note on what the named report lacks and, where possible, how to
  // record it. Returns an empty string if it lacks nothing.
  [[nodiscard]] std::string NoteFor(absl::string_view report) const;
  // Whether the named report would be wrong, and not merely incomplete.
  [[nodiscard]] bool Invalidates(absl::string_view report) const {
    return report == "critical-path" && (calls || gpu_work);
  }

  // Records that were switched off. `calls`: the CUDA API calls, with the
  // option gpu_detail=kernels. `details`: what only gpu_detail=full records,
  // such as allocations. `unified_memory`: migrations and page faults, with
  // gpu_detail=kernels or because no managed memory was detected.
  bool calls = false;
  bool details = false;
  bool unified_memory = false;
  // GPU work was lost through a failure, so a busy GPU can appear idle.
  bool gpu_work = false;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_WARNINGS_MISSING_RECORDS_H_
