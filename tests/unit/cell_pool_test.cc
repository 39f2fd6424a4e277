// Tests CellPool, the lock-free allocator of fixed-size cells: the order of
// reuse, the trimming of free memory, and concurrent use.
#include "common/os/cell_pool.h"

#include <gtest/gtest.h>

#include <memory>
#include <thread>
#include <vector>

namespace gpuprof::common {
namespace {

TEST(CellPool, ReusesTheMostRecentlyFreedCell) {
  const auto pool = std::make_unique<CellPool>(64);
  const CellPool::Cell first = pool->Allocate();
  const CellPool::Cell second = pool->Allocate();
  pool->Free(first.index);
  pool->Free(second.index);
  EXPECT_EQ(pool->Allocate().memory, second.memory);
  EXPECT_EQ(pool->Allocate().memory, first.memory);
}

TEST(CellPool, TrimsTheLeastRecentlyFreedCellsAndReusesThemLast) {
  const auto pool = std::make_unique<CellPool>(64 << 10);
  const CellPool::Cell cold = pool->Allocate();
  const CellPool::Cell warm = pool->Allocate();
  for (const CellPool::Cell& cell : {cold, warm}) {
    *static_cast<int*>(cell.memory) = 1;
    pool->Free(cell.index);
  }
  // Trim(1) keeps the pages of one free cell, `warm`. The pages of `cold` go
  // back to the system, so `cold` then reads as zero.
  pool->Trim(1);
  EXPECT_EQ(*static_cast<int*>(cold.memory), 0);
  EXPECT_EQ(*static_cast<int*>(warm.memory), 1);
  EXPECT_EQ(pool->Allocate().memory, warm.memory);
  EXPECT_EQ(pool->Allocate().memory, cold.memory);
}

TEST(CellPool, NeverGivesOneCellToTwoThreads) {
  const auto pool = std::make_unique<CellPool>(64);
  std::atomic<int> clashes = 0;
  std::vector<std::thread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      for (int round = 0; round < 5000; ++round) {
        std::vector<CellPool::Cell> cells(50);
        for (CellPool::Cell& cell : cells) {
          cell = pool->Allocate();
          *static_cast<int*>(cell.memory) = id;
        }
        for (const CellPool::Cell& cell : cells) {
          if (*static_cast<int*>(cell.memory) != id) ++clashes;
          pool->Free(cell.index);
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(clashes, 0);
}

}  // namespace
}  // namespace gpuprof::common
