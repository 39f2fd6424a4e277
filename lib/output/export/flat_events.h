// Converts slices (timeline events; see analysis/timeline/slice.h) to the rows
// of one event table for the whole job. The flat exports, such as SQLite, share
// these columns, which docs/export.md describes.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/timeline/job_axis.h"
#include "output/export/formats.h"
#include "output/files/byte_file.h"

namespace gpuprof::output {

// The columns that are derived from a slice. A field is empty where the column
// does not apply. The other columns are fields of the Slice, or come from
// ForEachArg (slice_args.h). An instant is an event without a duration.
struct FlatEvent {
  uint64_t id = 0;  // Unique in the job.
  std::optional<int64_t>
      duration_ns;  // Empty for instants and unfinished slices.
  std::optional<int64_t> last_seen_ns;  // Only for unfinished slices.
  std::optional<int64_t> tid;
  std::optional<int64_t> parent;  // The id of the enclosing scope.
  std::optional<int64_t> device;
  std::optional<int64_t> stream;
  std::optional<int64_t> correlation;  // Links an API call to its GPU work.
  std::optional<int64_t> comm_bytes;   // The "bytes" of an MPI or NCCL call.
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

// Returns, for each Slice::Kind, whether `kinds` has its name or is empty.
std::vector<bool> SelectKinds(const std::vector<std::string>& kinds);

// Sends the job's slices to a `Writer`, a SliceSink with a constructor (kinds,
// ByteFile&).
template <typename Writer>
ExportResult ExportFlatEvents(const ExportRequest& request,
                              const Staging& out) {
  const absl::StatusOr<analysis::JobAxis> axis =
      analysis::JobAxis::Of(request.job, request.filter);
  if (!axis.ok()) return axis.status();
  ByteFile file(out.path());
  Writer writer(request.kinds, file);
  absl::Status status = axis->ReadSlices(writer);
  status.Update(file.Close());
  if (!status.ok()) return status;
  return axis->warnings;
}

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_
