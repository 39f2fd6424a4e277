// The layout of a journal: the file in /dev/shm in which a recording process
// keeps the host events that are not on disk yet, so that they outlive it. The
// process writes it through a shared mapping (journal.h), and the gpuprof
// command reads it after the process has died (tools/recover).
//
// The file is a JournalHeader, a list of names, and an array of blocks. A block
// holds either part of a thread's event queue, or part of a log. Each trace has
// two logs. One has the compressed chunks that the disk does not have yet, or
// the ring buffer. The other has the latest Checkpoint.
//
// The process can die between any two instructions. So it always writes data
// first, and then publishes it with one release store.
#ifndef GPUPROF_LIB_RECORD_JOURNAL_LAYOUT_H_
#define GPUPROF_LIB_RECORD_JOURNAL_LAYOUT_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "common/clock/tick_map.h"
#include "common/format/losses.h"
#include "record/encoder/byte_archive.h"
#include "record/encoder/slots.h"

namespace gpuprof::recorder {

// Change the last digits whenever anything in a journal changes its layout or
// meaning, including the encoder's saved state.
inline constexpr uint64_t kJournalMagic = 0x6770'726F'664A'0002;

// A multiple of every page size.
inline constexpr size_t kJournalHeaderBytes = size_t{64} << 10;
inline constexpr size_t kBlockBytes = size_t{32} << 10;

// Stores `value` after all earlier writes, so that a journal that has the value
// also has those.
template <typename T>
void Publish(T& field, std::type_identity_t<T> value) {
  std::atomic_ref(field).store(value, std::memory_order_release);
}

// A log is a sequence of bytes, of which those from `begin` to `end` are valid.
struct LogState {
  uint64_t id = 0;  // Zero if the log is not in use.
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct TraceState {
  LogState chunks;
  // Starts with a saved Checkpoint.
  LogState checkpoints;
  uint64_t next_sequence = 0;  // After the newest chunk in `chunks`.
  // One more than the size of the trace's file before a recovery began, or
  // zero. It lets a later recovery undo one that was interrupted.
  uint64_t recovery_start_plus_one = 0;
};

// A process has at most one trace in a file and one in a ring buffer.
enum TraceSlot : uint8_t { kFileTrace, kRingTrace, kTraceSlots };

struct JournalHeader {
  // Whether there is no trace to recover.
  [[nodiscard]] bool is_empty() const {
    return traces[kFileTrace].checkpoints.id == 0 &&
           traces[kRingTrace].checkpoints.id == 0;
  }

  uint64_t magic = kJournalMagic;
  uint64_t address = 0;     // Where the process mapped the file.
  uint64_t name_bytes = 0;  // The room for the list of names.
  uint64_t name_bytes_used = 0;
  uint64_t blocks_used = 0;  // No later block has been used.
  // The number of queue blocks that are in private memory for lack of room.
  uint64_t private_queue_blocks = 0;
  // The events that the program's threads have dropped in the current window,
  // the period from start() to stop().
  format::Losses drops;
  // alive[alive_index] is the latest time at which the process is known to have
  // been running.
  std::array<common::TickPair, 2> alive;
  uint64_t alive_index = 0;
  std::array<TraceState, kTraceSlots> traces;
};

// An entry in the list of names, which is followed by its text, padded to 8
// bytes. An entry that a thread had only reserved is all zeros.
struct NameEntry {
  // If `style` is this value, the text is a CategoryKey, and `id` is the name
  // that the program gave to that NVTX category.
  static constexpr uint32_t kCategoryStyle = UINT32_MAX;
  struct CategoryKey {
    uint32_t domain;
    uint32_t category;
  };

  static constexpr uint64_t BytesFor(uint64_t text_bytes) {
    return sizeof(NameEntry) + (text_bytes + 7) / 8 * 8;
  }

  uint64_t size_plus_one;  // Of the text. Written first.
  uint32_t style;
  uint32_t id;  // Written last.
};

struct alignas(128) BlockHeader {
  enum Kind : uint32_t { kFree, kQueue, kLog };

  Kind kind = kFree;    // Written last.
  uint32_t index = 0;   // In the pool from which the block came.
  uint64_t owner = 0;   // The queue's serial number, or the log's id.
  uint64_t number = 0;  // Counts the owner's blocks from zero.

  // The other fields are only for a queue.
  const Slot* end = nullptr;  // After the last complete event.
  BlockHeader* next = nullptr;
  // The drain thread numbers the blocks from 1 as it finishes reading them.
  uint64_t read_as = 0;
  uint32_t window = 0;
  uint32_t tid = 0;
  uint32_t thread_name = 0;  // A name id, or zero.
  uint32_t exited = 0;       // Set in the last block of a thread that exited.
  // Whether JournalHeader::private_queue_blocks counts this block.
  uint32_t is_counted_as_private = 0;
  std::array<char, 16> system_name = {};  // The thread's name in the kernel.
};

inline constexpr size_t kBlockDataBytes = kBlockBytes - sizeof(BlockHeader);
static_assert(kBlockDataBytes == kSlotsPerBlock * sizeof(Slot));

// Everything that is needed to continue a trace after its latest host chunk.
struct Checkpoint {
  // How far one thread's queue had been encoded.
  struct Position {
    uint64_t serial;
    uint64_t block;  // A BlockHeader::number.
    uint64_t slot;   // An index into that block's slots.
  };

  void Serialize(ByteArchive& archive) {
    archive(path, makes_folder, is_dated, is_forked_child, has_recent_file,
            trace_id, run, next_sequence, context, window, ticks, blocks_read,
            drops_taken, positions, encoder);
  }

  // The trace's absolute path or, for a ring buffer, the path of a snapshot.
  std::string path;
  // These four are 0 or 1. See common::OutputName for the first two.
  uint8_t makes_folder = 0;
  uint8_t is_dated = 0;
  uint8_t is_forked_child = 0;
  // Whether the logged chunks belong in a summary's recent file.
  uint8_t has_recent_file = 0;
  uint64_t trace_id = 0;
  uint64_t run = 0;
  uint64_t next_sequence = 0;  // After the checkpoint's chunk.
  std::string context;         // A Trace message with the chunk's metadata.

  uint32_t window = 0;
  // Measured when the window began, and before the pass of the checkpoint.
  std::array<common::TickPair, 2> ticks;
  uint64_t blocks_read = 0;    // The highest BlockHeader::read_as so far.
  format::Losses drops_taken;  // The part of JournalHeader::drops in `context`.
  std::vector<Position> positions;
  std::string encoder;  // From HostEncoder::Serialize.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_JOURNAL_LAYOUT_H_
