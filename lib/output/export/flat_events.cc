// Converts a slice (one event of the timeline) to the columns that the JSON
// Lines and SQLite exports share, with an id that is unique in the job.
#include "output/export/flat_events.h"

#include <algorithm>

#include "analysis/framework/report.h"

namespace gpuprof::output {

using analysis::IdIfAny;
using analysis::Number;
using analysis::NumberIf;
using analysis::Slice;

FlatEvent EventFlattener::Flatten(const Slice& slice,
                                  analysis::CommEvents comm_events) {
  const analysis::Track& track = slice.track;
  FlatEvent event = {
      .id = id_base_ + slice.serial,
      .duration_ns =
          NumberIf(!slice.open && !slice.is_instant(), slice.duration_ns),
      .last_seen_ns = NumberIf(slice.open, slice.end_ns()),
      .tid = NumberIf(track.is_thread(), track.id),
      .parent = NumberIf(slice.parent != 0, id_base_ + slice.parent),
      .device = IdIfAny(track.device),
      .stream = slice.is_gpu_work() ? IdIfAny(track.id) : analysis::Cell(),
      .correlation = NumberIf(slice.correlation != 0, slice.correlation),
      .comm_bytes = Number(analysis::BytesOf(comm_events))};
  last_id_ = std::max(last_id_, event.id);
  return event;
}

}  // namespace gpuprof::output
