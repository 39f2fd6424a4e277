// What the exports that are written track by track share.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_TRACKS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_TRACKS_H_

#include "analysis/timeline/job_axis.h"
#include "analysis/timeline/track_walker.h"
#include "output/export/formats.h"

namespace gpuprof::output {

// A Writer is a TrackSink that is made from the axis and a path, and has
// `absl::Status Finish()`.
template <typename Writer>
Exported ExportTracks(const ExportRequest& request, const Staging& out) {
  absl::StatusOr<analysis::JobAxis> axis =
      analysis::JobAxis::Of(request.job, request.filter);
  if (!axis.ok()) return axis.status();
  Writer writer(*axis, out.path());
  analysis::TrackWalker walker(writer);
  absl::Status status = axis->Play(walker);
  status.Update(walker.status());
  status.Update(writer.Finish());
  if (!status.ok()) return status;
  if (axis->slices == 0) {
    axis->warnings.emplace_back("there are no events to export");
  }
  return axis->warnings;
}

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_TRACKS_H_
