// Creates and maps this process's journal, and allocates its blocks.
//
// The process holds an flock on the file, which tells others that it is alive.
// The mapping keeps that lock, so no descriptor stays open for the program to
// close or to inherit.
#include "record/journal/journal.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/os/cell_pool.h"
#include "common/os/file_descriptor.h"
#include "common/os/fork_guard.h"
#include "record/journal/leftovers.h"

namespace gpuprof::recorder {
namespace {

// The journal takes at most this share of the free space in /dev/shm, which
// NCCL and PyTorch's data loaders need too, and of a limit on the address
// space.
constexpr uint64_t kShareDivisor = 16;
constexpr uint64_t kMinJournalBytes = uint64_t{1} << 20;
// Enough for a full name table (recorder/names.h).
constexpr uint64_t kMaxNameBytes = uint64_t{40} << 20;
constexpr uint64_t kBlocksForCheckpoints = 6;
constexpr uintptr_t kMinPageBytes = 4096;

constinit std::atomic<Journal*> current = nullptr;
constinit bool has_tried_to_open = false;
// Each cell is one byte, which says whether the journal's block with the same
// index has its pages.
constinit common::CellPool journal_blocks(1, /*wipe_on_fork=*/true);
constinit common::CellPool private_blocks(kBlockBytes);

// Has the kernel allocate the pages of the given bytes, and returns whether it
// could. A store would raise SIGBUS if the file system is full. This futex
// operation ORs zero into a word, so it changes nothing, and fails with EFAULT
// instead. Unlike fallocate it needs no descriptor, and unlike
// MADV_POPULATE_WRITE it exists before Linux 5.14.
bool AllocatePages(const void* start, size_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t page = first / kMinPageBytes * kMinPageBytes;
       page < first + bytes; page += kMinPageBytes) {
    uint32_t unused = 0;
    if (syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_LT, 0)) < 0) {
      return false;
    }
  }
  return true;
}

// The journals of many processes together must leave room for the program's own
// shared memory. So a journal grows only while min(half, 1 GiB) is free.
bool HasRoomToGrow() {
  struct statfs space = {};
  return statfs(kJournalFolder, &space) == 0 &&
         space.f_bavail * space.f_bsize >=
             std::min<uint64_t>(space.f_blocks / 2 * space.f_bsize,
                                uint64_t{1} << 30);
}

// Returns how many bytes the journal may have.
uint64_t AllowedBytes() {
  struct statfs space = {};
  rlimit file_size = {};
  rlimit address_space = {};
  if (statfs(kJournalFolder, &space) != 0 || space.f_type != TMPFS_MAGIC ||
      getrlimit(RLIMIT_FSIZE, &file_size) != 0 ||
      getrlimit(RLIMIT_AS, &address_space) != 0) {
    return 0;
  }
  // A tmpfs without a size limit reports no blocks.
  const uint64_t free_bytes =
      space.f_blocks == 0 ? UINT64_MAX : space.f_bavail * space.f_bsize;
  // A file beyond RLIMIT_FSIZE would raise SIGXFSZ.
  return std::min<uint64_t>({free_bytes / kShareDivisor, file_size.rlim_cur,
                             address_space.rlim_cur / kShareDivisor});
}

// Creates, locks and maps the file. Returns null on failure.
void* MapNewFile(const char* path, uint64_t bytes) {
  // A child must inherit neither the descriptor nor the mapping.
  common::BlockForks();
  const absl::Cleanup unblock = common::UnblockForks;
  const common::FileDescriptor file(
      open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file.number() < 0) return nullptr;
  void* memory =
      flock(file.number(), LOCK_EX | LOCK_NB) == 0 &&
              ftruncate(file.number(), static_cast<off_t>(bytes)) == 0
          ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                 file.number(), 0)
          : MAP_FAILED;
  if (memory != MAP_FAILED) {
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    if (madvise(memory, bytes, MADV_DONTFORK) == 0 &&
        AllocatePages(memory, sizeof(JournalHeader))) {
      return memory;
    }
    munmap(memory, bytes);
  }
  unlink(path);
  return nullptr;
}

uint64_t RoundDown(uint64_t bytes) {
  return bytes / kJournalHeaderBytes * kJournalHeaderBytes;
}

}  // namespace

bool Journal::Open(uint64_t block_bytes) {
  if (std::exchange(has_tried_to_open, true)) return false;
  PruneLeftoverJournals();
  const uint64_t bytes = RoundDown(std::min(
      AllowedBytes(), kJournalHeaderBytes + kMaxNameBytes + block_bytes));
  if (bytes < kMinJournalBytes) return false;
  // A child of _Fork or clone runs no fork handlers. It must still not use the
  // parent's journal, which it does not have mapped.
  void* page = mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  const std::string path = NewJournalPath();
  void* memory = madvise(page, sizeof(Journal), MADV_WIPEONFORK) == 0
                     ? MapNewFile(path.c_str(), bytes)
                     : nullptr;
  if (memory == nullptr) {
    munmap(page, sizeof(Journal));
    return false;
  }
  auto* journal = new (page) Journal();
  path.copy(journal->path_.data(), journal->path_.size() - 1);
  const uint64_t name_bytes = std::min(kMaxNameBytes, RoundDown(bytes / 4));
  journal->blocks_ = (bytes - kJournalHeaderBytes - name_bytes) / kBlockBytes;
  journal->header_ = new (memory) JournalHeader{
      .address = reinterpret_cast<uintptr_t>(memory), .name_bytes = name_bytes};
  current = journal;
  return true;
}

Journal* Journal::Current() {
  Journal* journal = current;
  return journal != nullptr && journal->header_ != nullptr ? journal : nullptr;
}

void Journal::ResetAfterFork() {
  if (Journal* journal = current.exchange(nullptr)) {
    munmap(journal, sizeof(Journal));
  }
  has_tried_to_open = false;
  journal_blocks.Reset();
  private_blocks.Reset();
}

void Journal::Remove() { unlink(path_.data()); }

void Journal::AddName(uint32_t id, uint32_t style, absl::string_view text) {
  const uint64_t bytes = NameEntry::BytesFor(text.size());
  const uint64_t offset =
      std::atomic_ref(header_->name_bytes_used).fetch_add(bytes);
  char* start = reinterpret_cast<char*>(header_) + kJournalHeaderBytes + offset;
  if (offset + bytes > header_->name_bytes || !AllocatePages(start, bytes)) {
    return;
  }
  auto* entry = reinterpret_cast<NameEntry*>(start);
  // The other stores must not come before this one.
  std::atomic_ref(entry->size_plus_one).exchange(text.size() + 1);
  entry->style = style;
  text.copy(start + sizeof(NameEntry), text.size());
  Publish(entry->id, id);
}

void Journal::SetAlive(common::TickPair now) {
  const uint64_t index = 1 - header_->alive_index % 2;
  header_->alive[index] = now;
  Publish(header_->alive_index, index);
}

char* Journal::BlockAt(uint64_t index) const {
  return reinterpret_cast<char*>(header_) + kJournalHeaderBytes +
         header_->name_bytes + index * kBlockBytes;
}

BlockHeader* Journal::AllocateBlock(bool for_checkpoint) {
  const uint64_t limit = blocks_ - (for_checkpoint ? 0 : kBlocksForCheckpoints);
  common::CellPool::Cell cell;
  if (blocks_in_use_.fetch_add(1) < limit) cell = journal_blocks.Allocate();
  auto* has_pages = static_cast<bool*>(cell.memory);
  if (has_pages != nullptr) {
    std::atomic_ref used(header_->blocks_used);
    *has_pages =
        *has_pages || (cell.index < blocks_ && HasRoomToGrow() &&
                       AllocatePages(BlockAt(cell.index), kBlockBytes));
    if (*has_pages) {
      uint64_t seen = used;
      while (seen <= cell.index &&
             !used.compare_exchange_weak(seen, cell.index + 1)) {
      }
      return new (BlockAt(cell.index)) BlockHeader{.index = cell.index};
    }
    journal_blocks.Free(cell.index);
  }
  blocks_in_use_.fetch_sub(1);
  return nullptr;
}

bool Journal::Contains(const BlockHeader* block) const {
  return reinterpret_cast<uintptr_t>(block) -
             reinterpret_cast<uintptr_t>(BlockAt(0)) <
         block_bytes();
}

void Journal::FreeBlock(BlockHeader* block) {
  Publish(block->kind, BlockHeader::kFree);
  journal_blocks.Free(block->index);
  blocks_in_use_.fetch_sub(1);
}

void Journal::Trim(uint64_t keep) {
  journal_blocks.Trim(keep, [this](common::CellPool::Cell cell) {
    if (std::exchange(*static_cast<bool*>(cell.memory), false)) {
      madvise(BlockAt(cell.index), kBlockBytes, MADV_REMOVE);
    }
  });
}

BlockHeader* AllocateBlock(bool for_checkpoint) {
  if (Journal* journal = Journal::Current()) {
    if (BlockHeader* block = journal->AllocateBlock(for_checkpoint)) {
      return block;
    }
  }
  return AllocatePrivateBlock();
}

BlockHeader* AllocateQueueBlock() {
  BlockHeader* block = AllocateBlock(/*for_checkpoint=*/false);
  Journal* journal = Journal::Current();
  if (block != nullptr && journal != nullptr && !journal->Contains(block)) {
    block->is_counted_as_private = 1;
    std::atomic_ref(journal->header().private_queue_blocks).fetch_add(1);
  }
  return block;
}

BlockHeader* AllocatePrivateBlock() {
  const common::CellPool::Cell cell = private_blocks.Allocate();
  return cell.memory == nullptr ? nullptr
                                : new (cell.memory)
                                      BlockHeader{.index = cell.index};
}

void FreeBlock(BlockHeader* block) {
  Journal* journal = Journal::Current();
  if (journal != nullptr && journal->Contains(block)) {
    journal->FreeBlock(block);
    return;
  }
  if (journal != nullptr && block->is_counted_as_private != 0) {
    std::atomic_ref(journal->header().private_queue_blocks).fetch_sub(1);
  }
  private_blocks.Free(block->index);
}

void TrimBlocks(uint64_t keep) {
  // With larger pages, a free block could share a page with one in use.
  if (kBlockBytes % sysconf(_SC_PAGESIZE) != 0) return;
  if (Journal* journal = Journal::Current()) journal->Trim(keep);
  private_blocks.Trim(keep);
}

}  // namespace gpuprof::recorder
