// Converts a slice (one event of the timeline) to the columns that the JSON
// Lines and SQLite exports share, with an id that is unique in the job.
#include "output/export/flat_events.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace gpuprof::output {

using analysis::Slice;

FlatEvent EventFlattener::Flatten(const Slice& slice,
                                  analysis::CommEvents comm_events) {
  const analysis::Track& track = slice.track;
  FlatEvent event = {.id = id_base_ + slice.serial};
  if (slice.open) {
    event.last_seen_ns = slice.end_ns();
  } else if (!slice.is_instant()) {
    event.duration_ns = slice.duration_ns;
  }
  if (track.is_thread()) event.tid = track.id;
  if (slice.parent != 0) event.parent = id_base_ + slice.parent;
  if (track.device != format::kNoId) event.device = track.device;
  if (slice.is_gpu_work() && track.id != format::kNoId) event.stream = track.id;
  if (slice.correlation != 0) event.correlation = slice.correlation;
  if (!comm_events.empty()) event.comm_bytes = analysis::BytesOf(comm_events);
  last_id_ = std::max(last_id_, event.id);
  return event;
}

std::vector<bool> SelectKinds(const std::vector<std::string>& kinds) {
  std::vector<bool> is_selected;
  for (const char* kind : Slice::kKindNames) {
    is_selected.push_back(kinds.empty() || absl::c_linear_search(kinds, kind));
  }
  return is_selected;
}

}  // namespace gpuprof::output
