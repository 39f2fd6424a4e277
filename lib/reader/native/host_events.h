// Decodes a host chunk's columns.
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

struct ThreadPiece {
  uint32_t tid = 0;
  uint32_t serial = 0;
  std::string name;
  bool exited = false;
  PackedEvents events;
  // The begins of the scopes that are open before and after. `events` starts
  // with the first again.
  std::vector<ThreadEvent> open_before;
  std::vector<ThreadEvent> open_after;
};

struct Gap {
  int64_t from_ns = 0;
  int64_t until_ns = 0;
};

struct HostEvents {
  std::vector<ThreadPiece> threads;
  std::vector<format::Range> ranges;
  std::vector<format::Total> totals;
  // Set if chunks are missing right before this one.
  std::optional<Gap> gap;
};

absl::StatusOr<HostEvents> DecodeHostEvents(const proto::Chunk& chunk,
                                            NameTable& names);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_HOST_EVENTS_H_
