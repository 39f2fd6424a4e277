// A lock-free allocator of fixed-size memory cells that never calls malloc.
// Cells are carved from slabs, which are mapped with mmap on demand. Free cells
// are kept on two lock-free stacks: one for cells that still have their pages,
// and one for cells whose pages were returned to the system.
#include "common/os/cell_pool.h"

#include <sys/mman.h>

#include <utility>

namespace gpuprof::common {
namespace {

// The index of the top cell of a free stack, or kEnd if the stack is empty.
uint32_t IndexOf(uint64_t head) { return static_cast<uint32_t>(head) - 1; }

// The head that replaces `head`, with `index` on top and the next version. head
// = version << 32 | (index + 1); the version prevents the ABA problem.
uint64_t NextHead(uint64_t head, uint32_t index) {
  return ((head >> 32) + 1) << 32 | static_cast<uint32_t>(index + 1);
}

}  // namespace

char* CellPool::Slab(uint32_t index) const {
  return slabs_[index / kCellsPerSlab].load(std::memory_order_acquire);
}

char* CellPool::Memory(uint32_t index) const {
  return Slab(index) + index % kCellsPerSlab * cell_bytes_;
}

// The links are stored after the slab's cells, so Trim does not zero them.
std::atomic_ref<uint32_t> CellPool::Link(uint32_t index) const {
  auto* links =
      reinterpret_cast<uint32_t*>(Slab(index) + kCellsPerSlab * cell_bytes_);
  return std::atomic_ref(links[index % kCellsPerSlab]);
}

uint32_t CellPool::Pop(FreeStack& stack) {
  uint64_t head = stack.load(std::memory_order_acquire);
  while (IndexOf(head) != kEnd) {
    const uint32_t next = Link(IndexOf(head)).load(std::memory_order_relaxed);
    if (stack.compare_exchange_weak(head, NextHead(head, next),
                                    std::memory_order_acquire)) {
      break;
    }
  }
  return IndexOf(head);
}

uint32_t CellPool::TakeUnused() {
  uint32_t index = next_unused_.load(std::memory_order_relaxed);
  do {
    if (index == kCellsPerSlab * kMaxSlabs) return kEnd;
    if (Slab(index) != nullptr) continue;
    const size_t bytes = kCellsPerSlab * (cell_bytes_ + sizeof(uint32_t));
    void* slab = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED) return kEnd;
    // With a huge page, writing to the first cell, as a thread does for its
    // first event, would commit 2 MiB of memory.
    madvise(slab, bytes, MADV_NOHUGEPAGE);
    if (wipe_on_fork_) madvise(slab, bytes, MADV_WIPEONFORK);
    char* expected = nullptr;
    if (!slabs_[index / kCellsPerSlab].compare_exchange_strong(
            expected, static_cast<char*>(slab))) {
      munmap(slab, bytes);
    }
  } while (!next_unused_.compare_exchange_weak(index, index + 1));
  return index;
}

CellPool::Cell CellPool::Allocate() {
  uint32_t index = Pop(resident_);
  if (index == kEnd) index = Pop(trimmed_);
  if (index == kEnd) index = TakeUnused();
  return index == kEnd ? Cell{} : Cell{Memory(index), index};
}

void CellPool::Free(uint32_t index) { Push(resident_, index); }

void CellPool::Push(FreeStack& stack, uint32_t index) {
  uint64_t head = stack.load(std::memory_order_relaxed);
  do {
    Link(index).store(IndexOf(head), std::memory_order_relaxed);
  } while (!stack.compare_exchange_weak(head, NextHead(head, index),
                                        std::memory_order_release));
}

void CellPool::Trim(uint64_t keep) {
  Trim(keep,
       [this](Cell cell) { madvise(cell.memory, cell_bytes_, MADV_DONTNEED); });
}

void CellPool::Trim(uint64_t keep, absl::FunctionRef<void(Cell)> release) {
  // Detach the whole stack, and then push each cell back onto one of the
  // stacks.
  uint64_t head = resident_.load(std::memory_order_relaxed);
  while (!resident_.compare_exchange_weak(head, NextHead(head, kEnd),
                                          std::memory_order_acquire)) {
  }
  for (uint32_t next = IndexOf(head); next != kEnd;) {
    const uint32_t index =
        std::exchange(next, Link(next).load(std::memory_order_relaxed));
    if (keep > 0) {
      --keep;
      Push(resident_, index);
    } else {
      release({Memory(index), index});
      Push(trimmed_, index);
    }
  }
}

void CellPool::Reset() {
  resident_ = 0;
  trimmed_ = 0;
  next_unused_ = 0;
}

}  // namespace gpuprof::common
