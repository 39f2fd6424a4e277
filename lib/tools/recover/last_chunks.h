// Produces the chunks that a dead process did not get to write: those that it
// had compressed, and then new ones for the events that were still in its
// threads' queues. A chunk is a self-contained block of a trace.
#ifndef GPUPROF_LIB_TOOLS_RECOVER_LAST_CHUNKS_H_
#define GPUPROF_LIB_TOOLS_RECOVER_LAST_CHUNKS_H_

#include <string>
#include <vector>

#include "common/format/frame.h"
#include "tools/recover/dead_journal.h"

namespace gpuprof::recover {

struct PackedChunk {
  format::Header header;
  std::string frames;  // As in a file, with the header.
};

struct LastChunks {
  format::Process process;
  format::ClockPair clock;
  std::vector<PackedChunk> chunks;  // In the order of their sequence numbers.
};

// `checkpoint` is that of `slot`. Fails if it is damaged.
absl::StatusOr<LastChunks> ReadLastChunks(
    const DeadJournal& journal, recorder::TraceSlot slot,
    const recorder::Checkpoint& checkpoint);

}  // namespace gpuprof::recover

#endif  // GPUPROF_LIB_TOOLS_RECOVER_LAST_CHUNKS_H_
