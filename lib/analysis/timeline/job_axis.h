// A common time axis for all processes of a job, for the HTML timeline and the
// exports. Time zero is the start of the earliest process. Each process is
// shifted by a constant offset, so every duration stays as it was recorded.
//
// A slice is one event of the timeline, with its start and duration (slice.h).
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_JOB_AXIS_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_JOB_AXIS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/timeline/slicer.h"

namespace gpuprof::analysis {

// The job is read twice: once to compute the axis, and again by ReadSlices().
struct JobAxis {
  struct Placement {
    format::Process process;
    int64_t offset_ns = 0;  // Add it to a timestamp to get axis time.
  };
  // Creates the analyzer for the process at `index` in `processes`.
  using MakeSlicer = std::function<std::unique_ptr<Analyzer>(
      ProcessContext&, size_t index, int64_t offset_ns)>;

  // Adds the analyzer that computes the axis to `pass`. Call the returned
  // function after the pass has run.
  static std::function<JobAxis()> AddTo(AnalysisPass& pass);
  // Computes the axis in a pass of its own.
  static absl::StatusOr<JobAxis> Of(const reader::JobRequest& job,
                                    const Filter& filter);

  // Both overloads read the processes in `processes` again, one at a time.
  [[nodiscard]] absl::Status ReadSlices(const MakeSlicer& make) const;
  [[nodiscard]] absl::Status ReadSlices(SliceSink& sink) const;

  // Returns `filter`, narrowed to the range [from_ns, to_ns) of the axis.
  [[nodiscard]] Filter Narrow(int64_t from_ns, int64_t to_ns) const;

  reader::JobRequest job;
  Filter filter;
  std::vector<Placement> processes;  // In rank order.
  int64_t unix_ns = 0;  // The Unix time of time zero, or 0 if unknown.
  bool has_slices = false;
  // The earliest start and the latest end of a slice.
  int64_t first_ns = 0;
  int64_t last_ns = 0;
  // How the processes were aligned, for the user. Empty for a single process.
  std::string clock_note;
  std::vector<std::string> warnings;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_JOB_AXIS_H_
