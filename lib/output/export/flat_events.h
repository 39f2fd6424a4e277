// Slices as the rows of one table for the whole job.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_

#include <cstdint>

#include "analysis/framework/table.h"
#include "analysis/timeline/slice.h"

namespace gpuprof::output {

// The columns that are not the slice's own fields.
struct FlatEvent {
  uint64_t id = 0;
  analysis::Cell duration_ns;
  analysis::Cell last_seen_ns;
  analysis::Cell tid;
  analysis::Cell parent;
  analysis::Cell device;
  analysis::Cell stream;
  analysis::Cell correlation;
  analysis::Cell value;
  analysis::Cell bytes;
  analysis::Cell grid;  // These two are arrays in JSON.
  analysis::Cell block;
  analysis::Cell registers;
};

class FlatEvents {
 public:
  void BeginProcess() { earlier_ids_ = last_id_; }
  FlatEvent Flatten(const analysis::Slice& slice,
                    analysis::Exchanges exchanges);

 private:
  uint64_t earlier_ids_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_FLAT_EVENTS_H_
