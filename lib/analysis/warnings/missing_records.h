// The records that a job's traces lack, and what reports say about that.
#ifndef GPUPROF_LIB_ANALYSIS_WARNINGS_MISSING_RECORDS_H_
#define GPUPROF_LIB_ANALYSIS_WARNINGS_MISSING_RECORDS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

// Each is true if it is so for any process.
struct MissingRecords {
  static MissingRecords Of(const reader::JobSummary& job);

  // What the option gpu_detail left out of that report. Empty if nothing.
  [[nodiscard]] std::string NoteOn(absl::string_view report) const;
  // Whether that report would be wrong, and not merely incomplete.
  [[nodiscard]] bool Spoils(absl::string_view report) const {
    return report == "critical-path" && (calls || gpu_work);
  }

  // By the option gpu_detail.
  bool calls = false;
  bool details = false;
  bool unified_memory = false;
  // By a failure, so that a GPU can seem idle while it was not.
  bool gpu_work = false;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_WARNINGS_MISSING_RECORDS_H_
