// One thread's events on their way to the drain thread: a chain of blocks with
// one writer, one reader and no lock.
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

// The first ten match format::EventKind.
enum SlotKind : uint32_t {
  kScopeEnd,
  kScopeBegin,
  kScopeBeginInteger,
  kScopeBeginReal,
  kScopeAbandon,
  kCounter,
  kMark,
  kStep,
  // Makes a range of the open scope whose depth stands in place of a name. An
  // abandon of that scope follows.
  kScopeMoved,
  // It has the time of the event before it, and a format::CommEvent follows.
  kCommEvent,
  kRangeBegin,
  kRangeEnd,  // With a name other than zero, its begin may come much later.
  // The number of the range that the thread began last.
  kRangeInteger,
  kRangeReal,
  kTicksHigh,  // Its ticks_low is the high half for the events after it.
  kStamp,      // Gives its time to the exchanges after it.
};

// A slot's tag is a set top bit, four bits of kind, and a name's id. Only the
// end of a scope has the top bit clear: its tag is the counter's high half.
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
// Whether a second slot follows, with a number or a range's id.
constexpr bool HasPayload(SlotKind kind) {
  return kind == kScopeBeginInteger || kind == kScopeBeginReal ||
         kind == kCounter || kind == kScopeMoved ||
         (kind >= kRangeBegin && kind <= kRangeReal);
}

struct alignas(8) Slot {
  uint32_t ticks_low;
  uint32_t tag;
};

inline constexpr ptrdiff_t kSlotsOfExchange =
    sizeof(format::CommEvent) / sizeof(Slot);
inline format::CommEvent ExchangeAfter(const Slot* slot) {
  format::CommEvent exchange;
  std::memcpy(static_cast<void*>(&exchange), slot + 1, sizeof(exchange));
  return exchange;
}

// A plain copy would make GCC build it on the stack first, and then stall on
// reading that back in wider pieces.
inline format::CommEvent FieldsOf(const format::CommEvent& exchange) {
  const auto& [kind, collective, nccl, bytes_known, name, peer, tag, member,
               members, request, communicator, sequence, bytes] = exchange;
  return {kind,   collective, nccl,    bytes_known,  name,     peer, tag,
          member, members,    request, communicator, sequence, bytes};
}

inline constexpr size_t kBlockBytes = size_t{32} << 10;
inline constexpr size_t kSlotsPerBlock = kBlockBytes / sizeof(Slot) - 3;
// Deeper than this, a full block is not replaced and begins are dropped.
inline constexpr uint32_t kMaxDepth = 2048;

// The calls that found nothing since the thread's last event.
struct Polls {
  struct Sum {
    uint32_t name = 0;
    uint32_t count = 0;
    uint64_t ticks = 0;
  };

  std::array<Sum, 4> sums = {};
  uint64_t first_ticks = 0;
  uint64_t last_ticks = 0;
};

class ThreadQueue {
 public:
  struct ReleaseFromDrain {
    void operator()(ThreadQueue* queue) const;
  };
  // The drain thread's share in a queue.
  using Taken = std::unique_ptr<ThreadQueue, ReleaseFromDrain>;

  // A queue that never has room and matches no scope.
  constexpr ThreadQueue() = default;

  // Makes the calling thread's queue, and offers it to TakeNew. Returns null
  // if there is no memory. `beyond_ceiling` ignores the ceiling.
  static ThreadQueue* Create(uint32_t window, bool beyond_ceiling);
  // Returns the oldest queue that is not yet taken, or null. It needs no
  // memory. One caller at a time.
  static Taken TakeNew();
  // All queues share it, though each thread may always hold two blocks.
  static void SetCeiling(uint64_t bytes);
  // Gives free blocks back to the system, or only those that have not been
  // needed since the last call.
  static void TrimMemory(bool keep_recent_need);
  static void ForgetAllAfterFork();

  // For the thread that owns the queue.

  [[nodiscard]] uint32_t window() const { return window_; }
  // Whether there is room for any event, for a kTicksHigh before it, and for
  // the ends of all open scopes. So an end never has to ask.
  [[nodiscard]] bool HasRoom() const { return cursor_ < limit_; }
  [[nodiscard]] bool HasRoomFor(SlotKind kind) const {
    return limit_ - cursor_ > (kind == kCommEvent ? kSlotsOfExchange : 0);
  }
  [[nodiscard]] bool IsCurrent(common::Ticks now) const {
    return now.high == high_.load(std::memory_order_relaxed);
  }
  // The innermost open scope: the queue's serial number above its depth.
  [[nodiscard]] uint64_t top() const { return top_; }
  [[nodiscard]] uint32_t depth() const { return static_cast<uint32_t>(top_); }

  // Tries to make HasRoom() true: first within the block, then with a new one.
  bool ExtendLimit();
  bool Grow(bool beyond_ceiling);
  // Whether the newest block was taken beyond the ceiling, and all queues
  // together are still beyond it. Such a block is only for the events that may
  // exceed the ceiling: otherwise each would admit more of them.
  bool IsBeyondCeiling() {
    if (is_beyond_ceiling_) [[unlikely]] {
      is_beyond_ceiling_ = CeilingIsExceeded();
    }
    return is_beyond_ceiling_;
  }

  // Makes IsCurrent(now) true.
  void PutTicksHigh(common::Ticks now) {
    high_.store(now.high);
    Put(kTicksHigh, TagOf(kTicksHigh, 0), {now.high, 0}, 0);
  }

  // Needs HasRoom() and IsCurrent(now). Returns the new top.
  uint64_t Put(SlotKind kind, uint32_t tag, common::Ticks now, uint64_t payload) {
    Slot* slot = cursor_;
    *slot = {now.low, tag};
    if (HasPayload(kind)) *++slot = std::bit_cast<Slot>(payload);
    Publish(slot + 1);
    return BeginsScope(kind) ? ++top_ : top_;
  }

  // Needs HasRoomFor(kCommEvent).
  void Put(const format::CommEvent& exchange) {
    Slot* const slot = cursor_;
    // Each takes a whole cache line, which the drain thread had last.
    PrepareToWrite(reinterpret_cast<char*>(slot) + 512);
    PrepareToWrite(reinterpret_cast<char*>(slot) + 576);
    *slot = {0, TagOf(kCommEvent, 0)};
    new (slot + 1) format::CommEvent(FieldsOf(exchange));
    Publish(slot + 1 + kSlotsOfExchange);
  }

  // Both close the innermost scope.
  void End(common::Ticks now) {
    --top_;
    Put(kScopeEnd, now.high, now, 0);
  }
  void Abandon(common::Ticks now) {
    --top_;
    Put(kScopeAbandon, TagOf(kScopeAbandon, now.high & kNameMask), now, 0);
  }

  // For either thread, once the window is closed. It makes IsCurrent false,
  // which spares the fast path a test of the window.
  void Expire() { high_.store(kExpired); }

  Polls& polls() { return polls_; }
  void set_name(uint32_t id) { name_.store(id, std::memory_order_release); }
  void ReleaseFromThread(bool exited);

  // For the drain thread.

  // Whether the thread has let go. If so, a later Mark() covers all it wrote.
  [[nodiscard]] bool released() const { return owners_.load() == 1; }
  [[nodiscard]] bool exited() const { return released() && exited_; }
  [[nodiscard]] const Slot* Mark() {
    return std::atomic_ref(cursor_).load(std::memory_order_acquire);
  }
  [[nodiscard]] bool Reached(const Slot* mark) const { return read_ == mark; }
  // Returns the next slots before `mark`, from one block. They stay valid
  // until the next call.
  absl::Span<const Slot> Read(const Slot* mark);

  [[nodiscard]] uint32_t serial() const { return serial_; }
  [[nodiscard]] uint32_t tid() const { return tid_; }
  [[nodiscard]] uint32_t name() const {
    return name_.load(std::memory_order_acquire);
  }
  [[nodiscard]] const char* system_name() const { return system_name_.data(); }

 private:
  struct Block;

  static constexpr uint32_t kExpired = UINT32_MAX;

  static Block* NewBlock(bool beyond_ceiling);
  static void FreeBlock(Block* block);
  static bool CeilingIsExceeded();
  static void PrepareToWrite(const char* address) {
#ifdef __x86_64__
    // Without a flag for it, the builtin would fetch the line only to read.
    asm("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
  }
  void Publish(Slot* cursor) {
    std::atomic_ref(cursor_).store(cursor, std::memory_order_release);
  }
  void Release();

  // Its one writer reads it plainly, which lets the compiler read it once.
  Slot* cursor_ = nullptr;
  const Slot* limit_ = nullptr;
  uint64_t top_ = UINT64_MAX;
  std::atomic<uint32_t> high_ = kExpired;
  uint32_t window_ = 0;
  Block* tail_ = nullptr;
  bool is_beyond_ceiling_ = false;
  Polls polls_;

  // A cache line of its own keeps the drain thread out of the writer's way.
  alignas(64) Block* head_ = nullptr;
  const Slot* read_ = nullptr;
  ThreadQueue* next_untaken_ = nullptr;
  uint32_t cell_ = 0;
  uint32_t serial_ = 0;
  uint32_t tid_ = 0;
  std::atomic<uint32_t> name_ = 0;
  std::atomic<int> owners_ = 2;
  bool exited_ = false;
  std::array<char, 16> system_name_ = {};
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_QUEUE_H_
