// Lock-free memory for the program's threads, which must not call malloc: a
// scope may sit inside it.
#ifndef GPUPROF_LIB_COMMON_OS_CELL_POOL_H_
#define GPUPROF_LIB_COMMON_OS_CELL_POOL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace gpuprof::common {

// Cells of one size. The last one freed is the first reused, while it is warm.
class CellPool {
 public:
  struct Cell {
    void* memory = nullptr;  // Null if the system has no more.
    uint32_t index = 0;
  };

  explicit constexpr CellPool(size_t cell_bytes) : cell_bytes_(cell_bytes) {}

  Cell Allocate();
  void Free(uint32_t index);

  // Returns to the system the pages of all free cells but the `keep` warmest.
  // Cells must be whole pages.
  void Trim(uint64_t keep);

  // Frees every cell. For a forked child, whose other threads are gone.
  void Reset();

 private:
  // Of free cells: the first index plus one, below a count that defeats ABA.
  using Stack = std::atomic<uint64_t>;

  static constexpr uint32_t kCellsPerSlab = 64;
  static constexpr uint32_t kMaxSlabs = 16384;
  static constexpr uint32_t kEnd = 0xFFFFFFFF;

  [[nodiscard]] char* Slab(uint32_t index) const;
  [[nodiscard]] char* Memory(uint32_t index) const;
  [[nodiscard]] std::atomic_ref<uint32_t> Link(uint32_t index) const;
  uint32_t Pop(Stack& stack);
  void Push(Stack& stack, uint32_t index);
  uint32_t TakeFresh();

  size_t cell_bytes_;
  Stack warm_ = 0;
  Stack trimmed_ = 0;
  std::atomic<uint32_t> fresh_ = 0;
  // Never unmapped, so a stale index is always safe to follow.
  std::array<std::atomic<char*>, kMaxSlabs> slabs_ = {};
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_CELL_POOL_H_
