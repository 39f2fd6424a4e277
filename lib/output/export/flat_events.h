// Converts slices (timeline events; see analysis/timeline/slice.h) to the rows
// of one event table for the whole job. The JSON Lines and SQLite exports share
// these columns, which docs/export.md describes.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_

#include <cstdint>

#include "analysis/framework/table.h"
#include "analysis/timeline/slice.h"

namespace gpuprof::output {

// The columns that are derived from a slice. A cell is Missing where the column
// does not apply. The other columns are fields of the Slice, or come from
// ForEachArg (slice_args.h). An instant is an event without a duration.
struct FlatEvent {
  uint64_t id = 0;              // Unique in the job.
  analysis::Cell duration_ns;   // Missing for instants and unfinished slices.
  analysis::Cell last_seen_ns;  // Only for unfinished slices.
  analysis::Cell tid;
  analysis::Cell parent;  // The id of the enclosing scope.
  analysis::Cell device;
  analysis::Cell stream;
  analysis::Cell correlation;  // Links an API call to its GPU work.
  analysis::Cell comm_bytes;   // The "bytes" of an MPI or NCCL call.
};

// Assigns job-wide event ids. Slice::serial restarts in each process, so id =
// serial + the highest id of the earlier processes.
class EventFlattener {
 public:
  // Call this before the first slice of each process.
  void BeginProcess() { id_base_ = last_id_; }
  FlatEvent Flatten(const analysis::Slice& slice,
                    analysis::CommEvents comm_events);

 private:
  uint64_t id_base_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_
