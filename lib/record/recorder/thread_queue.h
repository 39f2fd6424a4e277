// The lock-free single-producer, single-consumer queue that carries one
// thread's events to the drain thread. A queue is a linked list of blocks, and
// an event takes one or more 8-byte slots (encoder/slots.h). The blocks are in
// the journal, the shared memory from which events are recovered if the process
// is killed.
//
// The drain thread is gpuprof's background thread, which moves events from the
// threads' queues into the trace. A window is one period of recording, from
// start() to stop(). A range is a named interval that need not nest and may end
// on another thread. A scope's handle, which its begin returns and its end
// takes, is the value of top() just after the begin.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_QUEUE_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_QUEUE_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <new>

#include "absl/types/span.h"
#include "common/clock/ticks.h"
#include "common/format/comm_event.h"
#include "record/encoder/slots.h"
#include "record/journal/layout.h"

namespace gpuprof::recorder {

// Copies `event` field by field. With a plain copy, GCC builds the struct on
// the stack and reloads it in wider pieces, which stalls store forwarding.
inline format::CommEvent FieldsOf(const format::CommEvent& event) {
  const auto& [kind, collective, nccl, bytes_known, name, peer, tag, member,
               members, request, communicator, sequence, bytes] = event;
  return {kind,   collective, nccl,    bytes_known,  name,     peer, tag,
          member, members,    request, communicator, sequence, bytes};
}

// The drain thread ends a chunk when this many blocks wait for one.
inline constexpr uint64_t kMaxReadBlocks = 64;
// At this nesting depth, a scope begin that finds its block full is dropped
// instead of getting a new block. A block reserves a slot for the end of each
// open scope, so deeper nesting would leave it little room.
inline constexpr uint32_t kMaxDepth = 2048;

// The unsuccessful polling calls, such as MPI_Test, since the thread's last
// event, summed by function name. See comm_events.h.
struct PollSums {
  struct Sum {
    uint32_t name = 0;
    uint32_t count = 0;
    uint64_t ticks = 0;
  };

  std::array<Sum, 4> sums = {};
  uint64_t first_ticks = 0;
  uint64_t last_ticks = 0;
};

// One queue serves one thread during one recording window. That thread (the
// producer) and the drain thread each hold a reference, and the queue is freed
// when both have released theirs.
//
// A forked child sees zeros in place of its parent's queues, even if it ran no
// fork handlers. Such a queue has no room and is in no window, so the child
// never writes to the parent's blocks.
class ThreadQueue {
 public:
  // The blocks that the drain thread has read, oldest first. It frees each once
  // a chunk has that block's events.
  using ReadBlocks = std::deque<BlockHeader*>;

  struct ReleaseFromDrain {
    void operator()(ThreadQueue* queue) const;
  };
  // The drain thread's reference to a queue.
  using DrainRef = std::unique_ptr<ThreadQueue, ReleaseFromDrain>;

  // Constructs a null queue, which never has room and matches no scope handle.
  constexpr ThreadQueue() = default;

  // Creates the calling thread's queue and makes it available to TakeNew.
  // Returns null if there is no memory, or if the budget is used up and
  // `ignore_budget` is false. It is true for the few events that must not be
  // dropped, such as the end of a range.
  static ThreadQueue* Create(uint32_t window, bool ignore_budget);
  // Returns the oldest queue that the drain thread has not yet taken, or null.
  // Does not allocate. Only one thread at a time may call it.
  static DrainRef TakeNew();
  // Sets the memory budget of all queues together. The budget is raised if
  // necessary to allow two blocks per thread.
  static void SetBudget(uint64_t bytes);
  // Returns free blocks to the operating system. With `keep_spare`, keeps
  // enough for the peak use since the last call.
  static void TrimMemory(bool keep_spare);
  // Call in a forked child, to abandon all of the parent's queues.
  static void ResetAfterFork();

  // Methods for the producer thread.

  [[nodiscard]] uint32_t window() const { return window_; }
  // Whether there is room for one event other than a kCommEvent, with numbers
  // as its arguments, for a kTicksHigh before it, and for the ends of all open
  // scopes. Ending a scope therefore never needs this check.
  [[nodiscard]] bool HasRoom() const { return cursor_ < limit_; }
  // The same, for an event that needs `more_slots`.
  [[nodiscard]] bool HasRoomFor(ptrdiff_t more_slots) const {
    return limit_ - cursor_ > more_slots;
  }
  // Whether the high half of `now` equals that of the last kTicksHigh, so that
  // an event needs to store only the low half.
  [[nodiscard]] bool MatchesTicksHigh(common::Ticks now) const {
    return now.high == ticks_high_.load(std::memory_order_relaxed);
  }
  // The handle of the innermost open scope: (serial() << 32) + depth().
  [[nodiscard]] uint64_t top() const { return top_; }
  [[nodiscard]] uint32_t depth() const { return static_cast<uint32_t>(top_); }

  // Both try to make HasRoom() true, and return false on failure. ExtendLimit
  // uses the rest of the current block, and Grow appends a new block.
  bool ExtendLimit();
  bool Grow(bool ignore_budget);
  // Whether the newest block was allocated with `ignore_budget`, and the budget
  // is still exceeded. Only events that may exceed the budget can use such a
  // block. Otherwise one range end could allocate a block beyond the budget,
  // ordinary events would fill it, and the next range end would allocate
  // another.
  bool IsOverBudget() {
    if (is_over_budget_) [[unlikely]] {
      is_over_budget_ = BudgetIsExceeded();
    }
    return is_over_budget_;
  }

  // Appends a kTicksHigh, which makes MatchesTicksHigh(now) true.
  void PutTicksHigh(common::Ticks now) {
    ticks_high_.store(now.high);
    Put(kTicksHigh, TagOf(kTicksHigh, 0), {now.high, 0}, 0);
  }

  // Where the caller writes the arguments of the next event, before Put.
  [[nodiscard]] Slot* ArgumentsOfNext(SlotKind kind) const {
    return cursor_ + (HasPayload(kind) ? 2 : 1);
  }
  // Appends an event and returns the new top(). Requires HasRoom() and
  // MatchesTicksHigh(now).
  uint64_t Put(SlotKind kind, uint32_t tag, common::Ticks now, uint64_t payload,
               size_t argument_slots = 0) {
    Slot* slot = cursor_;
    *slot = {now.low, tag};
    if (HasPayload(kind)) *++slot = std::bit_cast<Slot>(payload);
    Publish(slot + 1 + argument_slots);
    return BeginsScope(kind) ? ++top_ : top_;
  }

  // Requires HasRoomFor(kCommEventSlots).
  void Put(const format::CommEvent& event) {
    Slot* const slot = cursor_;
    // Each CommEvent fills a cache line that was last in the drain thread's
    // cache, so prefetch the lines of later events.
    PrepareToWrite(reinterpret_cast<char*>(slot) + 512);
    PrepareToWrite(reinterpret_cast<char*>(slot) + 576);
    *slot = {0, TagOf(kCommEvent, 0)};
    new (slot + 1) format::CommEvent(FieldsOf(event));
    Publish(slot + 1 + kCommEventSlots);
  }

  // End and Abandon both close the innermost scope. They cannot count on room
  // for a kTicksHigh, so their tags carry the timestamp's high half, or in
  // Abandon the low 26 bits of that half.
  void End(common::Ticks now) {
    --top_;
    Put(kScopeEnd, now.high, now, 0);
  }
  void Abandon(common::Ticks now) {
    --top_;
    Put(kScopeAbandon, TagOf(kScopeAbandon, now.high & kNameMask), now, 0);
  }

  // Either thread may call this once the window has closed. It makes
  // MatchesTicksHigh false, so the fast path needs no separate window check.
  void Expire() { ticks_high_.store(kExpired); }

  PollSums& polls() { return polls_; }
  // Sets the thread's name, as an id from InternName.
  void set_name(uint32_t id);
  // Drops the producer's reference. `exited` says that the thread is exiting,
  // and is false if it only moves on to a new window.
  void ReleaseFromThread(bool exited);

  // Methods for the drain thread.

  // Whether the producer has dropped its reference. If so, a later LoadCursor()
  // covers every event that the producer wrote.
  [[nodiscard]] bool released() const { return ref_count_.load() == 1; }
  [[nodiscard]] bool exited() const { return released() && exited_; }
  // Returns the position after the last published event.
  [[nodiscard]] const Slot* LoadCursor() {
    return std::atomic_ref(cursor_).load(std::memory_order_acquire);
  }
  [[nodiscard]] bool Reached(const Slot* end) const { return read_ == end; }
  // Consumes and returns the next slots before `cursor`, a result of
  // LoadCursor. The slots all come from one block. If the previous call reached
  // the end of its block, that block is moved to `read`.
  absl::Span<const Slot> Read(const Slot* cursor, ReadBlocks& read);
  // Moves the last block to `read`. Requires released(), and that all events
  // have been read.
  void TakeLastBlock(ReadBlocks& read);
  // How far the queue has been read.
  [[nodiscard]] Checkpoint::Position position() const;

  // A non-zero number that distinguishes the queues of this process.
  [[nodiscard]] uint32_t serial() const { return serial_; }
  [[nodiscard]] uint32_t tid() const { return tid_; }
  [[nodiscard]] uint32_t name() const {
    return name_.load(std::memory_order_acquire);
  }
  // The thread's name in the kernel when the queue was created.
  [[nodiscard]] const char* system_name() const { return system_name_.data(); }

 private:
  static constexpr uint32_t kExpired = UINT32_MAX;

  static BlockHeader* NewBlock(bool ignore_budget);
  // Makes `block` the one that is being written.
  void Append(BlockHeader* block);
  static bool BudgetIsExceeded();
  static void PrepareToWrite(const char* address) {
#ifdef __x86_64__
    // Without -mprfchw, __builtin_prefetch would fetch the line only for
    // reading.
    asm("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
  }
  // Makes the events before `cursor` visible to the drain thread, and to a
  // recovery, which has only the blocks.
  void Publish(Slot* cursor) {
    recorder::Publish(tail_->end, cursor);
    std::atomic_ref(cursor_).store(cursor, std::memory_order_release);
  }
  void Release();

  // The next slot to write. It is not a std::atomic, so that the compiler can
  // merge the producer's loads. Publish and LoadCursor use std::atomic_ref.
  Slot* cursor_ = nullptr;
  const Slot* limit_ = nullptr;  // See HasRoom.
  uint64_t top_ = UINT64_MAX;
  std::atomic<uint32_t> ticks_high_ = kExpired;
  uint32_t window_ = 0;
  BlockHeader* tail_ = nullptr;  // The block being written.
  bool is_over_budget_ = false;
  PollSums polls_;

  // The drain thread's members start on a new cache line, to avoid false
  // sharing with the producer. head_ is the block being read.
  alignas(64) BlockHeader* head_ = nullptr;
  const Slot* read_ = nullptr;
  ThreadQueue* next_untaken_ = nullptr;
  uint32_t cell_ = 0;  // Index in the pool of queues.
  uint32_t serial_ = 0;
  uint32_t tid_ = 0;
  std::atomic<uint32_t> name_ = 0;
  std::atomic<int> ref_count_ = 2;
  bool exited_ = false;
  std::array<char, 16> system_name_ = {};
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_QUEUE_H_
