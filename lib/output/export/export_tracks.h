// The common code of the exports that need each track's slices sorted and
// nested: Perfetto, Chrome JSON and OTF2.
//
// A slice is one event of the timeline, with its start and duration. A track is
// the lane that it is drawn in, such as a thread or a GPU stream. See
// analysis/timeline/slice.h.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_EXPORT_TRACKS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_EXPORT_TRACKS_H_

#include "analysis/timeline/job_axis.h"
#include "analysis/timeline/track_walker.h"
#include "output/export/formats.h"

namespace gpuprof::output {

// Reads the job twice: first to align the clocks of its processes, and then to
// send its slices to a `Writer`. A Writer is an analysis::TrackSink with a
// constructor (const JobAxis&, path) and a method `absl::Status Finish()`.
template <typename Writer>
ExportResult ExportTracks(const ExportRequest& request, const Staging& out) {
  absl::StatusOr<analysis::JobAxis> axis =
      analysis::JobAxis::Of(request.job, request.filter);
  if (!axis.ok()) return axis.status();
  Writer writer(*axis, out.path());
  analysis::TrackWalker walker(writer);
  absl::Status status = axis->ReadSlices(walker);
  status.Update(walker.status());
  status.Update(writer.Finish());
  if (!status.ok()) return status;
  if (!axis->has_slices) {
    axis->warnings.emplace_back("there are no events to export");
  }
  return axis->warnings;
}

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_EXPORT_TRACKS_H_
