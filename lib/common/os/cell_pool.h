// A lock-free pool of fixed-size memory cells, backed by mmap. The profiled
// program's threads allocate their event queues
// (record/recorder/thread_queue.cc) from it because they must not call malloc:
// a scope may be recorded from inside an allocator.
#ifndef GPUPROF_LIB_COMMON_OS_CELL_POOL_H_
#define GPUPROF_LIB_COMMON_OS_CELL_POOL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace gpuprof::common {

// Thread-safe. Free cells are reused in LIFO order, so that a reused cell is
// likely to be still in the CPU cache.
class CellPool {
 public:
  struct Cell {
    // Null if the pool or the system is out of memory.
    void* memory = nullptr;
    uint32_t index = 0;  // The argument for Free.
  };

  // With `wipe_on_fork`, a forked child sees zeros in all cells.
  explicit constexpr CellPool(size_t cell_bytes, bool wipe_on_fork = false)
      : cell_bytes_(cell_bytes), wipe_on_fork_(wipe_on_fork) {}

  Cell Allocate();
  void Free(uint32_t index);

  // Returns the pages of free cells to the system, except for the `keep` most
  // recently freed cells. The cell size must be a multiple of the page size.
  void Trim(uint64_t keep);
  // The same, but leaves it to `release` to free what belongs to a cell.
  void Trim(uint64_t keep, absl::FunctionRef<void(Cell)> release);

  // Marks every cell as free. Not thread-safe: it is meant for a forked child,
  // in which no other thread exists.
  void Reset();

 private:
  // The head of a lock-free stack of free cells. The low 32 bits hold the top
  // cell's index + 1, and the high 32 bits a version that prevents the ABA
  // problem.
  using FreeStack = std::atomic<uint64_t>;

  // A slab is one mmap allocation: its cells, and then a link for each cell.
  static constexpr uint32_t kCellsPerSlab = 64;
  static constexpr uint32_t kMaxSlabs = 16384;
  // The index that means "no cell".
  static constexpr uint32_t kEnd = 0xFFFFFFFF;

  [[nodiscard]] char* Slab(uint32_t index) const;
  [[nodiscard]] char* Memory(uint32_t index) const;
  // The index of the next cell in the free stack that holds cell `index`.
  [[nodiscard]] std::atomic_ref<uint32_t> Link(uint32_t index) const;
  uint32_t Pop(FreeStack& stack);
  void Push(FreeStack& stack, uint32_t index);
  // Takes a cell that has never been used, and maps its slab if necessary.
  uint32_t TakeUnused();

  size_t cell_bytes_;
  bool wipe_on_fork_;
  FreeStack resident_ = 0;  // Free cells that still have their pages.
  FreeStack trimmed_ = 0;   // Free cells whose pages Trim has released.
  // The first cell that has never been used.
  std::atomic<uint32_t> next_unused_ = 0;
  // Slabs are never unmapped, so Pop may safely read the link of a cell that
  // another thread has just taken.
  std::array<std::atomic<char*>, kMaxSlabs> slabs_ = {};
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_CELL_POOL_H_
