// Manages the memory and lifetime of the per-thread event queues. A queue is a
// linked list of 32 KiB blocks, which come from one pool with a process-wide
// budget. One of the program's threads (the producer) writes each queue, and
// gpuprof's background (drain) thread reads it and frees the blocks.
#include "record/recorder/thread_queue.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "common/os/cell_pool.h"
#include "record/recorder/doorbell.h"

namespace gpuprof::recorder {

// The producer sets `next` and `end` when it leaves the block. The first
// release store of a cursor in the next block publishes them.
struct ThreadQueue::Block {
  [[nodiscard]] bool Contains(const Slot* position) const {
    return std::less_equal<>()(slots.data(), position) &&
           std::less_equal<>()(position, slots.data() + slots.size());
  }

  Block* next = nullptr;
  const Slot* end = nullptr;
  uint32_t cell = 0;  // Index in block_pool.
  alignas(8) std::array<Slot, kSlotsPerBlock> slots;
};

namespace {

constinit common::CellPool block_pool(kBlockBytes);
constinit common::CellPool queue_pool(sizeof(ThreadQueue));
constinit std::atomic<uint64_t> budget_blocks = 0;
constinit std::atomic<uint64_t> blocks_in_use = 0;
constinit std::atomic<uint64_t> recent_peak_blocks = 0;
constinit std::atomic<uint64_t> threads_with_queues = 0;
constinit std::atomic<uint32_t> last_serial = 0;
// The queues that the drain thread has not yet taken. Producers push onto the
// lock-free stack newest_queue. TakeNew reverses that stack into the list
// oldest_queue.
constinit std::atomic<ThreadQueue*> newest_queue = nullptr;
constinit ThreadQueue* oldest_queue = nullptr;

// Each idle thread keeps one block. Without the minimum of two blocks per
// thread, idle threads could use up the budget and starve the busy ones.
uint64_t BlockLimit() {
  return std::max(budget_blocks.load(), 2 * threads_with_queues.load());
}

}  // namespace

bool ThreadQueue::BudgetIsExceeded() { return blocks_in_use > BlockLimit(); }

ThreadQueue::Block* ThreadQueue::NewBlock(bool ignore_budget) {
  static_assert(sizeof(Block) == kBlockBytes);
  drain_doorbell.RingIfIdle();
  const uint64_t limit = BlockLimit();
  uint64_t used = blocks_in_use.load(std::memory_order_relaxed);
  do {
    if (used >= limit && !ignore_budget) return nullptr;
  } while (!blocks_in_use.compare_exchange_weak(used, used + 1));
  if (used >= recent_peak_blocks.load(std::memory_order_relaxed)) {
    recent_peak_blocks.store(used + 1, std::memory_order_relaxed);
  }
  const common::CellPool::Cell cell = block_pool.Allocate();
  if (cell.memory == nullptr) {
    blocks_in_use.fetch_sub(1);
    return nullptr;
  }
  auto* block = new (cell.memory) Block;
  block->cell = cell.index;
  return block;
}

void ThreadQueue::FreeBlock(Block* block) {
  block_pool.Free(block->cell);
  blocks_in_use.fetch_sub(1);
}

ThreadQueue* ThreadQueue::Create(uint32_t window, bool ignore_budget) {
  threads_with_queues.fetch_add(1);
  Block* block = NewBlock(ignore_budget);
  const common::CellPool::Cell cell =
      block == nullptr ? common::CellPool::Cell() : queue_pool.Allocate();
  if (cell.memory == nullptr) {
    if (block != nullptr) FreeBlock(block);
    threads_with_queues.fetch_sub(1);
    return nullptr;
  }
  auto* queue = new (cell.memory) ThreadQueue;
  queue->cell_ = cell.index;
  queue->window_ = window;
  queue->is_over_budget_ = ignore_budget;
  queue->head_ = queue->tail_ = block;
  queue->read_ = queue->cursor_ = block->slots.data();
  // Skip serial number zero, because a handle of zero means "not recorded".
  while (queue->serial_ == 0) queue->serial_ = last_serial.fetch_add(1) + 1;
  queue->top_ = uint64_t{queue->serial_} << 32;
  queue->ExtendLimit();
  queue->tid_ = static_cast<uint32_t>(syscall(SYS_gettid));
  prctl(PR_GET_NAME, queue->system_name_.data());
  queue->next_untaken_ = newest_queue.load();
  while (!newest_queue.compare_exchange_weak(queue->next_untaken_, queue)) {
  }
  return queue;
}

ThreadQueue::DrainRef ThreadQueue::TakeNew() {
  if (oldest_queue == nullptr) {
    for (ThreadQueue* queue = newest_queue.exchange(nullptr);
         queue != nullptr;) {
      ThreadQueue* older = std::exchange(queue->next_untaken_, oldest_queue);
      oldest_queue = std::exchange(queue, older);
    }
  }
  if (oldest_queue == nullptr) return nullptr;
  return DrainRef(std::exchange(oldest_queue, oldest_queue->next_untaken_));
}

void ThreadQueue::SetBudget(uint64_t bytes) {
  budget_blocks = bytes / kBlockBytes;
}

void ThreadQueue::TrimMemory(bool keep_spare) {
  const uint64_t used = blocks_in_use;
  const uint64_t spare = std::max(recent_peak_blocks.exchange(0), used) - used;
  // With larger pages, a free block could share a page with one in use.
  if (kBlockBytes % sysconf(_SC_PAGESIZE) != 0) return;
  block_pool.Trim(keep_spare ? spare : 0);
}

void ThreadQueue::ResetAfterFork() {
  block_pool.Reset();
  queue_pool.Reset();
  blocks_in_use = 0;
  threads_with_queues = 0;
  newest_queue = nullptr;
  oldest_queue = nullptr;
}

// The producer may start an event at any slot before limit_. Each such event
// may begin a scope, whose end needs a slot in this block too. So limit_ is put
// only halfway through the spare slots, which are those not yet written or
// reserved for the ends of open scopes.
bool ThreadQueue::ExtendLimit() {
  // Slots for the last event before the limit: its kTicksHigh, the event, its
  // payload and its end.
  constexpr ptrdiff_t kMargin = 4;
  constexpr ptrdiff_t kMinSpare = 32;
  const ptrdiff_t spare =
      tail_->slots.data() + kSlotsPerBlock - cursor_ - depth() - kMargin;
  limit_ = cursor_ + (spare < kMinSpare ? 0 : spare / 2);
  return HasRoom();
}

bool ThreadQueue::Grow(bool ignore_budget) {
  Block* block = NewBlock(ignore_budget);
  if (block == nullptr) return false;
  tail_->end = cursor_;
  tail_->next = block;
  tail_ = block;
  is_over_budget_ = ignore_budget;
  Publish(block->slots.data());
  ExtendLimit();
  return true;
}

// If `cursor` is in a later block, the producer has left head_, whose `end` is
// then valid. Once head_ is read to its end, the next call frees it.
absl::Span<const Slot> ThreadQueue::Read(const Slot* cursor) {
  if (!head_->Contains(cursor) && read_ == head_->end) {
    FreeBlock(std::exchange(head_, head_->next));
    read_ = head_->slots.data();
  }
  const Slot* end = head_->Contains(cursor) ? cursor : head_->end;
  return absl::MakeSpan(std::exchange(read_, end), end);
}

void ThreadQueue::ReleaseFromThread(bool exited) {
  exited_ = exited;
  threads_with_queues.fetch_sub(1);
  Release();
}

void ThreadQueue::ReleaseFromDrain::operator()(ThreadQueue* queue) const {
  queue->Expire();
  queue->Release();
}

void ThreadQueue::Release() {
  if (ref_count_.fetch_sub(1) != 1) return;
  while (head_ != nullptr) FreeBlock(std::exchange(head_, head_->next));
  queue_pool.Free(cell_);
}

}  // namespace gpuprof::recorder
