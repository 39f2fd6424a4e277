// The lock-free single-producer, single-consumer queue that carries one
// thread's events to the drain thread, and the encoding of those events. A
// queue is a linked list of blocks, and an event takes one or more 8-byte
// slots.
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
#include <cstring>
#include <memory>
#include <new>

#include "absl/types/span.h"
#include "common/clock/ticks.h"
#include "common/format/comm_event.h"

namespace gpuprof::recorder {

// The kind of an event. The first ten values equal those of format::EventKind,
// and code compares kinds by their order.
enum SlotKind : uint32_t {
  kScopeEnd,
  kScopeBegin,
  kScopeBeginInteger,
  kScopeBeginReal,
  // Closes the innermost scope without a proper end: the scope was converted
  // into a range, or a longjmp skipped its end.
  kScopeAbandon,
  kCounter,
  kMark,
  kStep,
  // Converts an open scope into a range. The tag's name field holds the scope's
  // depth, and the payload the range id. A kScopeAbandon for the scope follows.
  kScopeMoved,
  // A format::CommEvent follows in the next slots. It has no timestamp, and
  // takes the time of the preceding event.
  kCommEvent,
  kRangeBegin,
  // If the name field is non-zero, the matching begin may come much later.
  kRangeEnd,
  // These two attach a value to the range that the thread began last.
  kRangeInteger,
  kRangeReal,
  // This slot's ticks_low holds the high 32 bits of the timestamps of the
  // events that follow.
  kTicksHigh,
  // Only provides the time for the kCommEvents that follow.
  kTimestamp,
};

// A tag consists of bit 31, which is set, the SlotKind in bits 27 to 30, and a
// name id in bits 0 to 26. The exception is kScopeEnd, whose tag is the high
// half of its timestamp, and so has bit 31 clear.
inline constexpr uint32_t kNameBits = 27;
inline constexpr uint32_t kNameMask = (1U << kNameBits) - 1;

constexpr uint32_t TagOf(SlotKind kind, uint32_t name) {
  return 1U << 31 | kind << kNameBits | name;
}
constexpr SlotKind KindOf(uint32_t tag) {
  return tag >> 31 == 0 ? kScopeEnd
                        : static_cast<SlotKind>(tag >> kNameBits & 15);
}
constexpr uint32_t NameOf(uint32_t tag) { return tag & kNameMask; }
constexpr bool BeginsScope(SlotKind kind) {
  return kind >= kScopeBegin && kind <= kScopeBeginReal;
}
// Whether a second slot follows, which holds a value or a range id.
constexpr bool HasPayload(SlotKind kind) {
  return kind == kScopeBeginInteger || kind == kScopeBeginReal ||
         kind == kCounter || kind == kScopeMoved ||
         (kind >= kRangeBegin && kind <= kRangeReal);
}

// The first slot of an event. `ticks_low` is the low half of the timestamp.
struct alignas(8) Slot {
  uint32_t ticks_low;
  uint32_t tag;
};

// The number of slots that follow a kCommEvent slot.
inline constexpr ptrdiff_t kCommEventSlots =
    sizeof(format::CommEvent) / sizeof(Slot);

// Returns the CommEvent that follows the kCommEvent slot `slot`.
inline format::CommEvent CommEventAfter(const Slot* slot) {
  format::CommEvent event;
  std::memcpy(static_cast<void*>(&event), slot + 1, sizeof(event));
  return event;
}

// Copies `event` field by field. With a plain copy, GCC builds the struct on
// the stack and reloads it in wider pieces, which stalls store forwarding.
inline format::CommEvent FieldsOf(const format::CommEvent& event) {
  const auto& [kind, collective, nccl, bytes_known, name, peer, tag, member,
               members, request, communicator, sequence, bytes] = event;
  return {kind,   collective, nccl,    bytes_known,  name,     peer, tag,
          member, members,    request, communicator, sequence, bytes};
}

inline constexpr size_t kBlockBytes = size_t{32} << 10;

// A block's header takes the space of three slots.
inline constexpr size_t kSlotsPerBlock = kBlockBytes / sizeof(Slot) - 3;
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
class ThreadQueue {
 public:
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
  // Whether there is room for one event other than a kCommEvent, for a
  // kTicksHigh before it, and for the ends of all open scopes. Ending a scope
  // therefore never needs this check.
  [[nodiscard]] bool HasRoom() const { return cursor_ < limit_; }
  [[nodiscard]] bool HasRoomFor(SlotKind kind) const {
    return limit_ - cursor_ > (kind == kCommEvent ? kCommEventSlots : 0);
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

  // Appends an event and returns the new top(). Requires HasRoom() and
  // MatchesTicksHigh(now).
  uint64_t Put(SlotKind kind, uint32_t tag, common::Ticks now,
               uint64_t payload) {
    Slot* slot = cursor_;
    *slot = {now.low, tag};
    if (HasPayload(kind)) *++slot = std::bit_cast<Slot>(payload);
    Publish(slot + 1);
    return BeginsScope(kind) ? ++top_ : top_;
  }

  // Requires HasRoomFor(kCommEvent).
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
  // Abandon the low 27 bits of that half.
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
  void set_name(uint32_t id) { name_.store(id, std::memory_order_release); }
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
  // LoadCursor. The slots all come from one block, and stay valid until the
  // next call.
  absl::Span<const Slot> Read(const Slot* cursor);

  // A non-zero number that distinguishes the queues of this process.
  [[nodiscard]] uint32_t serial() const { return serial_; }
  [[nodiscard]] uint32_t tid() const { return tid_; }
  [[nodiscard]] uint32_t name() const {
    return name_.load(std::memory_order_acquire);
  }
  // The thread's name in the kernel when the queue was created.
  [[nodiscard]] const char* system_name() const { return system_name_.data(); }

 private:
  struct Block;

  static constexpr uint32_t kExpired = UINT32_MAX;

  static Block* NewBlock(bool ignore_budget);
  static void FreeBlock(Block* block);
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
  void Publish(Slot* cursor) {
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
  Block* tail_ = nullptr;  // The block being written.
  bool is_over_budget_ = false;
  PollSums polls_;

  // The drain thread's members start on a new cache line, to avoid false
  // sharing with the producer. head_ is the block being read.
  alignas(64) Block* head_ = nullptr;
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
