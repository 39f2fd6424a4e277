// Manages the memory and lifetime of the per-thread event queues. A queue is a
// linked list of 32 KiB blocks, which count against a process-wide budget until
// they have been read. One of the program's threads (the producer) writes each
// queue, and gpuprof's background (drain) thread reads it.
#include "record/recorder/thread_queue.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "common/os/cell_pool.h"
#include "common/os/thread_id.h"
#include "gpuprof/gpuprof.h"
#include "record/journal/journal.h"
#include "record/recorder/doorbell.h"

namespace gpuprof::recorder {

namespace {

constinit common::CellPool queue_pool(sizeof(ThreadQueue),
                                      /*wipe_on_fork=*/true);
constinit std::atomic<uint64_t> budget_blocks = 0;
constinit std::atomic<uint64_t> blocks_in_use = 0;
constinit std::atomic<uint64_t> recent_peak_blocks = 0;
// The blocks that were read since the last TrimMemory.
constinit std::atomic<uint64_t> recent_blocks_read = 0;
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

Slot* SlotsOf(BlockHeader* block) {
  return reinterpret_cast<Slot*>(DataOf(block));
}

bool Contains(BlockHeader* block, const Slot* position) {
  return std::less_equal<>()(SlotsOf(block), position) &&
         std::less_equal<>()(position, SlotsOf(block) + kSlotsPerBlock);
}

void FreeUnreadBlock(BlockHeader* block) {
  FreeBlock(block);
  blocks_in_use.fetch_sub(1);
}

void MoveToReadBlocks(BlockHeader* block, ThreadQueue::ReadBlocks& read) {
  read.push_back(block);
  blocks_in_use.fetch_sub(1);
  recent_blocks_read.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

bool ThreadQueue::BudgetIsExceeded() { return blocks_in_use > BlockLimit(); }

BlockHeader* ThreadQueue::NewBlock(bool ignore_budget) {
  drain_doorbell.RingIfIdle();
  const uint64_t limit = BlockLimit();
  uint64_t used = blocks_in_use.load(std::memory_order_relaxed);
  do {
    if (used >= limit && !ignore_budget) return nullptr;
  } while (!blocks_in_use.compare_exchange_weak(used, used + 1));
  if (used >= recent_peak_blocks.load(std::memory_order_relaxed)) {
    recent_peak_blocks.store(used + 1, std::memory_order_relaxed);
  }
  BlockHeader* block = AllocateQueueBlock();
  if (block == nullptr) blocks_in_use.fetch_sub(1);
  return block;
}

// The first release store of a cursor in the new block tells the drain thread
// that the previous block's `next` and `end` are final.
void ThreadQueue::Append(BlockHeader* block) {
  block->owner = serial_;
  block->number = tail_ == nullptr ? 0 : tail_->number + 1;
  block->end = SlotsOf(block);
  block->window = window_;
  block->tid = tid_;
  block->thread_name = name_.load(std::memory_order_relaxed);
  block->system_name = system_name_;
  recorder::Publish(block->kind, BlockHeader::kQueue);
  if (tail_ != nullptr) recorder::Publish(tail_->next, block);
  tail_ = block;
  Publish(SlotsOf(block));
  ExtendLimit();
}

void ThreadQueue::set_name(uint32_t id) {
  name_.store(id, std::memory_order_release);
  if (tail_ != nullptr) tail_->thread_name = id;
}

ThreadQueue* ThreadQueue::Create(uint32_t window, bool ignore_budget) {
  threads_with_queues.fetch_add(1);
  BlockHeader* block = NewBlock(ignore_budget);
  const common::CellPool::Cell cell =
      block == nullptr ? common::CellPool::Cell() : queue_pool.Allocate();
  if (cell.memory == nullptr) {
    if (block != nullptr) FreeUnreadBlock(block);
    threads_with_queues.fetch_sub(1);
    return nullptr;
  }
  auto* queue = new (cell.memory) ThreadQueue;
  queue->cell_ = cell.index;
  queue->window_ = window;
  queue->is_over_budget_ = ignore_budget;
  queue->head_ = block;
  queue->read_ = SlotsOf(block);
  // Skip serial number zero, because a handle of zero means "not recorded".
  while (queue->serial_ == 0) queue->serial_ = last_serial.fetch_add(1) + 1;
  queue->top_ = uint64_t{queue->serial_} << 32;
  queue->tid_ = static_cast<uint32_t>(common::ThisThreadId());
  prctl(PR_GET_NAME, queue->system_name_.data());
  queue->Append(block);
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
  const uint64_t waiting =
      std::min(recent_blocks_read.exchange(0), kMaxReadBlocks);
  TrimBlocks(keep_spare ? spare + waiting : 0);
}

void ThreadQueue::ResetAfterFork() {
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
  // payload, its arguments with their header, and its end.
  constexpr ptrdiff_t kMargin = 4 + 1 + GPUPROF_MAX_ARGS;
  constexpr ptrdiff_t kMinSpare = 32;
  const ptrdiff_t spare =
      SlotsOf(tail_) + kSlotsPerBlock - cursor_ - depth() - kMargin;
  limit_ = cursor_ + (spare < kMinSpare ? 0 : spare / 2);
  return HasRoom();
}

bool ThreadQueue::Grow(bool ignore_budget) {
  BlockHeader* block = NewBlock(ignore_budget);
  if (block == nullptr) return false;
  is_over_budget_ = ignore_budget;
  Append(block);
  return true;
}

// If `cursor` is in a later block, the producer has left head_, whose `end` is
// then final.
absl::Span<const Slot> ThreadQueue::Read(const Slot* cursor, ReadBlocks& read) {
  if (!Contains(head_, cursor) && read_ == head_->end) {
    MoveToReadBlocks(head_, read);
    head_ = head_->next;
    read_ = SlotsOf(head_);
  }
  const Slot* end = Contains(head_, cursor) ? cursor : head_->end;
  return absl::MakeSpan(std::exchange(read_, end), end);
}

void ThreadQueue::TakeLastBlock(ReadBlocks& read) {
  MoveToReadBlocks(head_, read);
  head_ = nullptr;
}

Checkpoint::Position ThreadQueue::position() const {
  return {serial_, head_->number,
          static_cast<uint64_t>(read_ - SlotsOf(head_))};
}

void ThreadQueue::ReleaseFromThread(bool exited) {
  if (tail_ == nullptr) return;  // The queue is a parent process's.
  exited_ = exited;
  tail_->exited = exited ? 1 : 0;
  threads_with_queues.fetch_sub(1);
  Release();
}

void ThreadQueue::ReleaseFromDrain::operator()(ThreadQueue* queue) const {
  queue->Expire();
  queue->Release();
}

void ThreadQueue::Release() {
  if (ref_count_.fetch_sub(1) != 1) return;
  while (head_ != nullptr) FreeUnreadBlock(std::exchange(head_, head_->next));
  queue_pool.Free(cell_);
}

}  // namespace gpuprof::recorder
