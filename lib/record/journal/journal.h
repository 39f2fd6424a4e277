// The journal of this process: shared memory that holds the threads' event
// queues and the unwritten chunks, so that they can be recovered if the process
// is killed. layout.h describes its contents.
//
// It must never harm the program. So it is only on tmpfs, which cannot stall;
// it takes a small part of that file system; and every page is allocated by a
// system call that can fail, before a store could raise SIGBUS. When it has no
// room, callers use private memory, whose contents are not recovered.
#ifndef GPUPROF_LIB_RECORD_JOURNAL_JOURNAL_H_
#define GPUPROF_LIB_RECORD_JOURNAL_JOURNAL_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "record/journal/layout.h"

namespace gpuprof::recorder {

// Thread-safe and lock-free, and only Open calls malloc.
class Journal {
 public:
  // Creates the journal, with room for `block_bytes` if the machine can spare
  // it. Does nothing if that was tried before. Returns whether it is new. Not
  // thread-safe.
  static bool Open(uint64_t block_bytes);
  // Returns null if there is no journal, as in a forked child.
  static Journal* Current();
  // Call in a forked child, so that it can open a journal of its own.
  static void ResetAfterFork();

  // Deletes the file, because nothing in it will have to be recovered. The
  // memory stays valid.
  void Remove();

  JournalHeader& header() { return *header_; }
  [[nodiscard]] uint64_t block_bytes() const { return blocks_ * kBlockBytes; }

  void AddName(uint32_t id, uint32_t style, absl::string_view text);
  void SetAlive(common::TickPair now);

  // Returns a block of kind kFree, or null if there is no room. The last few
  // blocks are given only `for_checkpoint`, without which nothing can be
  // recovered.
  BlockHeader* AllocateBlock(bool for_checkpoint);
  [[nodiscard]] bool Contains(const BlockHeader* block) const;
  void FreeBlock(BlockHeader* block);
  // Returns the memory of free blocks to the system, except for `keep` of them.
  void Trim(uint64_t keep);

 private:
  [[nodiscard]] char* BlockAt(uint64_t index) const;

  // The object is in a page that fork wipes, so a child sees only zeros.
  JournalHeader* header_;
  uint64_t blocks_;
  std::atomic<uint64_t> blocks_in_use_;
  std::array<char, 128> path_;
};

// Returns a block from the journal or, if that has no room, in private memory.
// Returns null if there is no memory.
BlockHeader* AllocateBlock(bool for_checkpoint);
// The same, but a recovery is told if the block is private.
BlockHeader* AllocateQueueBlock();
BlockHeader* AllocatePrivateBlock();
void FreeBlock(BlockHeader* block);
// Returns the memory of free blocks to the system, except for `keep` of them.
void TrimBlocks(uint64_t keep);

inline char* DataOf(BlockHeader* block) {
  return reinterpret_cast<char*>(block + 1);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_JOURNAL_JOURNAL_H_
