// Interprets the entries of a flight-recorder dump as operations of
// torch.distributed.
#ifndef GPUPROF_LIB_READER_IMPORT_FLIGHT_RECORDER_OPERATIONS_H_
#define GPUPROF_LIB_READER_IMPORT_FLIGHT_RECORDER_OPERATIONS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "common/format/comm_event.h"
#include "reader/import/pickle/values.h"
#include "reader/model/name_table.h"

namespace gpuprof::reader::flight_recorder {

using pickle::Values;

struct Operation {
  NameId name = 0;      // Such as "all_reduce".
  int64_t time_ns = 0;  // When it was issued, in Unix time.
  format::CommEvent event;
};

// The operations that one rank's dump lists, and how far that rank got.
struct RankOperations {
  std::optional<uint32_t> world_size;
  std::vector<Operation> finished;  // In the order of their times.
  // For each group, a kReached event with the last collective that is known to
  // have finished. A dump may list only the unfinished operations.
  std::vector<format::CommEvent> reached;
  // The oldest unfinished operation. The later ones are only queued behind it,
  // so the rank has not taken part in them.
  std::optional<Operation> current;
  // The innermost function outside PyTorch that issued `current`, if known.
  NameId caller = format::kNoId;
};

RankOperations ReadOperations(const Values& dump, uint32_t rank,
                              NameTable& names);

}  // namespace gpuprof::reader::flight_recorder

#endif  // GPUPROF_LIB_READER_IMPORT_FLIGHT_RECORDER_OPERATIONS_H_
