// One axis of time for all processes of a job. It begins with the first of
// them.
//
// Each process is moved as a whole, so that every duration stays as recorded.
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

struct JobAxis {
  struct Placement {
    format::Process process;
    int64_t offset_ns = 0;
  };
  using MakeSlicer = std::function<std::unique_ptr<Analyzer>(
      ProcessContext&, size_t index, int64_t offset_ns)>;

  // Adds the survey of the job to `pass`. Call the result after the pass has
  // run.
  static std::function<JobAxis()> AddTo(AnalysisPass& pass);
  // Runs a pass for the survey alone.
  static absl::StatusOr<JobAxis> Of(const reader::JobRequest& job,
                                    const Filter& filter);

  // Both read those in `processes` again, one after another.
  [[nodiscard]] absl::Status Play(const MakeSlicer& make) const;
  [[nodiscard]] absl::Status Play(SliceSink& sink) const;

  reader::JobRequest job;
  Filter filter;
  std::vector<Placement> processes;  // In the order of their ranks.
  int64_t unix_ns = 0;  // Of its zero, or zero if that is not known.
  // Of the slices.
  uint64_t slices = 0;
  int64_t first_ns = 0;
  int64_t last_ns = 0;
  std::string clock_note;  // Empty for one process.
  std::vector<std::string> warnings;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_JOB_AXIS_H_
