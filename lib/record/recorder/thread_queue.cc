#include "record/recorder/thread_queue.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <new>
#include <utility>

#include "common/os/cell_pool.h"
#include "record/recorder/doorbell.h"

namespace gpuprof::recorder {

// `next` and `end` are published by the cursor's first store in the next block.
struct ThreadQueue::Block {
  [[nodiscard]] bool Holds(const Slot* position) const {
    return std::less_equal<>()(slots.data(), position) &&
           std::less_equal<>()(position, slots.data() + slots.size());
  }

  Block* next = nullptr;
  const Slot* end = nullptr;
  uint32_t cell = 0;
  alignas(8) std::array<Slot, kSlotsPerBlock> slots;
};

namespace {

constinit common::CellPool block_pool(kBlockBytes);
constinit common::CellPool queue_pool(sizeof(ThreadQueue));
constinit std::atomic<uint64_t> ceiling_blocks = 0;
constinit std::atomic<uint64_t> blocks_in_use = 0;
constinit std::atomic<uint64_t> recent_peak_blocks = 0;
constinit std::atomic<uint64_t> threads_with_queues = 0;
constinit std::atomic<uint32_t> last_serial = 0;
// Two lists of the queues not yet taken. Threads add to the first, and TakeNew
// turns that round into the second.
constinit std::atomic<ThreadQueue*> newest_queue = nullptr;
constinit ThreadQueue* oldest_queue = nullptr;

// Idle threads keep a block each. Without the second term they could hold them
// all, and starve the busy ones for good.
uint64_t BlockLimit() {
  return std::max(ceiling_blocks.load(), 2 * threads_with_queues.load());
}

}  // namespace

bool ThreadQueue::CeilingIsExceeded() { return blocks_in_use > BlockLimit(); }

ThreadQueue::Block* ThreadQueue::NewBlock(bool beyond_ceiling) {
  static_assert(sizeof(Block) == kBlockBytes);
  drain_doorbell.RingIfDozing();
  const uint64_t limit = BlockLimit();
  uint64_t used = blocks_in_use.load(std::memory_order_relaxed);
  do {
    if (used >= limit && !beyond_ceiling) return nullptr;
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

ThreadQueue* ThreadQueue::Create(uint32_t window, bool beyond_ceiling) {
  threads_with_queues.fetch_add(1);
  Block* block = NewBlock(beyond_ceiling);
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
  queue->is_beyond_ceiling_ = beyond_ceiling;
  queue->head_ = queue->tail_ = block;
  queue->read_ = queue->cursor_ = block->slots.data();
  // A top of zero would read as a scope that is not recorded.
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

ThreadQueue::Taken ThreadQueue::TakeNew() {
  if (oldest_queue == nullptr) {
    for (ThreadQueue* queue = newest_queue.exchange(nullptr);
         queue != nullptr;) {
      ThreadQueue* older = std::exchange(queue->next_untaken_, oldest_queue);
      oldest_queue = std::exchange(queue, older);
    }
  }
  if (oldest_queue == nullptr) return nullptr;
  return Taken(std::exchange(oldest_queue, oldest_queue->next_untaken_));
}

void ThreadQueue::SetCeiling(uint64_t bytes) {
  ceiling_blocks = bytes / kBlockBytes;
}

void ThreadQueue::TrimMemory(bool keep_recent_need) {
  const uint64_t used = blocks_in_use;
  const uint64_t spare = std::max(recent_peak_blocks.exchange(0), used) - used;
  // A larger page would be shared with a block that is still in use.
  if (kBlockBytes % sysconf(_SC_PAGESIZE) != 0) return;
  block_pool.Trim(keep_recent_need ? spare : 0);
}

void ThreadQueue::ForgetAllAfterFork() {
  block_pool.Reset();
  queue_pool.Reset();
  blocks_in_use = 0;
  threads_with_queues = 0;
  newest_queue = nullptr;
  oldest_queue = nullptr;
}

// Each slot before the limit may open a scope, so the limit goes only halfway.
bool ThreadQueue::ExtendLimit() {
  // The last event before the limit, with its kTicksHigh and its end.
  constexpr ptrdiff_t kMargin = 4;
  constexpr ptrdiff_t kWorthwhile = 32;
  const ptrdiff_t spare =
      tail_->slots.data() + kSlotsPerBlock - cursor_ - depth() - kMargin;
  limit_ = cursor_ + (spare < kWorthwhile ? 0 : spare / 2);
  return HasRoom();
}

bool ThreadQueue::Grow(bool beyond_ceiling) {
  Block* block = NewBlock(beyond_ceiling);
  if (block == nullptr) return false;
  tail_->end = cursor_;
  tail_->next = block;
  tail_ = block;
  is_beyond_ceiling_ = beyond_ceiling;
  Publish(block->slots.data());
  ExtendLimit();
  return true;
}

absl::Span<const Slot> ThreadQueue::Read(const Slot* mark) {
  if (!head_->Holds(mark) && read_ == head_->end) {
    FreeBlock(std::exchange(head_, head_->next));
    read_ = head_->slots.data();
  }
  const Slot* end = head_->Holds(mark) ? mark : head_->end;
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
  if (owners_.fetch_sub(1) != 1) return;
  while (head_ != nullptr) FreeBlock(std::exchange(head_, head_->next));
  queue_pool.Free(cell_);
}

}  // namespace gpuprof::recorder
