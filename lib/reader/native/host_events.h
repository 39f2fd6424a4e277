// Decodes a host chunk, which holds the events of the CPU threads (scopes,
// marks, counters, MPI calls), the ranges and the totals of one time span.
//
// A chunk is a self-contained block of a trace. A scope is a named interval
// that nests on its thread, and a range is one that need not nest. Totals are
// sums that a rank can record instead of individual events.
#ifndef GPUPROF_LIB_READER_NATIVE_HOST_EVENTS_H_
#define GPUPROF_LIB_READER_NATIVE_HOST_EVENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "reader/native/packed_events.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

// The events of one thread in one host chunk.
struct ThreadSegment {
  uint32_t tid = 0;
  // Distinguishes threads to which the OS gave the same tid.
  uint32_t serial = 0;
  std::string name;
  bool exited = false;  // These are the thread's last events.
  PackedEvents events;
  // The begin events of the scopes that are open at the start and at the end of
  // the chunk, outermost first. `events` starts with a copy of `open_before`.
  std::vector<ThreadEvent> open_before;
  std::vector<ThreadEvent> open_after;
  // When the thread's last step ended, or zero. It may be in an earlier chunk.
  int64_t last_step_end_ns = 0;
};

// A time span whose host chunks are missing.
struct Gap {
  int64_t from_ns = 0;
  int64_t until_ns = 0;
};

// The decoded contents of one host chunk.
struct HostEvents {
  std::vector<ThreadSegment> threads;
  std::vector<format::Range> ranges;
  // Whether `ranges` lacks the ranges that merely stayed open.
  bool omits_open_ranges = false;
  std::vector<format::Total> totals;
  // Set by the caller if chunks are missing directly before this chunk.
  std::optional<Gap> gap;
};

// Interns the chunk's names in `names`. Returns DataLoss for an invalid chunk.
absl::StatusOr<HostEvents> DecodeHostEvents(const proto::Chunk& chunk,
                                            NameTable& names);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_HOST_EVENTS_H_
