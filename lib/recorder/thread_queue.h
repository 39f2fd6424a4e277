// One thread's events on their way to the drain thread: a chain of blocks with
// one writer, one reader and no lock.
#ifndef GPUPROF_LIB_RECORDER_THREAD_QUEUE_H_
#define GPUPROF_LIB_RECORDER_THREAD_QUEUE_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "recorder/ticks.h"

namespace gpuprof::recorder {

// The first eight match format::EventKind.
enum SlotKind : uint32_t {
  kScopeEnd,
  kScopeBegin,
  kScopeBeginInteger,
  kScopeBeginReal,
  kScopeAbandon,
  kCounter,
  kMark,
  kStep,
  kRangeBegin,
  kRangeEnd,
  kTicksHigh,  // Its ticks_low is the high half for the events after it.
};

inline constexpr uint32_t kKindBits = 4;

constexpr SlotKind KindOf(uint32_t tag) {
  return static_cast<SlotKind>(tag & ((1U << kKindBits) - 1));
}
constexpr bool BeginsScope(SlotKind kind) {
  return kind >= kScopeBegin && kind <= kScopeBeginReal;
}
// Whether a second slot follows, with a number or a range's id.
constexpr bool HasPayload(SlotKind kind) {
  return kind == kScopeBeginInteger || kind == kScopeBeginReal ||
         kind == kCounter || kind == kRangeBegin || kind == kRangeEnd;
}
// A begin pays for its end, which therefore always has room.
constexpr int32_t SlotCost(SlotKind kind) {
  return 1 + (HasPayload(kind) ? 1 : 0) + (BeginsScope(kind) ? 1 : 0);
}

struct Slot {
  uint32_t ticks_low;
  // The kind, below a name's id. Ends and abandons have the counter's high
  // half there instead, so they never need a kTicksHigh slot.
  uint32_t tag;
};

inline constexpr size_t kBlockBytes = size_t{32} << 10;
inline constexpr size_t kSlotsPerBlock = kBlockBytes / sizeof(Slot) - 3;
// Deeper than this, a full block is not replaced and begins are dropped.
inline constexpr uint32_t kMaxDepth = 2048;

class ThreadQueue {
 public:
  // A queue that never has room and matches no scope.
  constexpr ThreadQueue() = default;

  // Makes the calling thread's queue, and offers it to TakeNew. Returns null
  // if there is no memory. `beyond_ceiling` ignores the ceiling.
  static ThreadQueue* Create(uint32_t window, bool beyond_ceiling);
  // Returns the queues made since the last call, oldest first.
  static std::vector<ThreadQueue*> TakeNew();
  // All queues share it, though each thread may always hold two blocks.
  static void SetCeiling(uint64_t bytes);
  static void TrimMemory();
  static void ForgetAllAfterFork();

  // For the thread that owns the queue.

  [[nodiscard]] uint32_t window() const { return window_; }
  [[nodiscard]] bool HasRoom(int32_t slots) const { return credit_ >= slots; }
  [[nodiscard]] bool IsCurrent(Ticks now) const { return now.high == high_; }
  // The innermost open scope: the queue's serial number above its depth.
  [[nodiscard]] uint64_t top() const { return top_; }
  [[nodiscard]] uint32_t depth() const { return static_cast<uint32_t>(top_); }

  // Moves on to a new block, if one is to be had.
  bool Grow(bool beyond_ceiling);

  // Needs room for one slot.
  void PutTicksHigh(Ticks now) {
    high_ = now.high;
    Put(kTicksHigh, 0, {now.high, 0}, 0);
  }

  // Needs room for SlotCost(kind), and IsCurrent(now). Returns the new top.
  uint64_t Put(SlotKind kind, uint32_t name_tag, Ticks now, uint64_t payload) {
    Slot* slot = cursor_.load(std::memory_order_relaxed);
    slot->ticks_low = now.low;
    slot->tag = name_tag + kind;
    if (HasPayload(kind)) *++slot = std::bit_cast<Slot>(payload);
    cursor_.store(slot + 1, std::memory_order_release);
    credit_ -= SlotCost(kind);
    return BeginsScope(kind) ? ++top_ : top_;
  }

  // Closes the innermost scope, with kScopeEnd or kScopeAbandon.
  void Pop(SlotKind kind, Ticks now) {
    --top_;
    Slot* slot = cursor_.load(std::memory_order_relaxed);
    slot->ticks_low = now.low;
    slot->tag = (now.high << kKindBits) + kind;
    cursor_.store(slot + 1, std::memory_order_release);
  }

  void set_name(uint32_t id) { name_.store(id, std::memory_order_release); }
  void ReleaseFromThread(bool exited);

  // For the drain thread.

  // Whether the thread has let go. If so, a later Mark() covers all it wrote.
  [[nodiscard]] bool released() const { return owners_.load() == 1; }
  [[nodiscard]] bool exited() const { return released() && exited_; }
  [[nodiscard]] const Slot* Mark() const {
    return cursor_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool Reached(const Slot* mark) const { return read_ == mark; }
  // Returns the next slots before `mark`, from one block. They stay valid
  // until the next call.
  absl::Span<const Slot> Read(const Slot* mark);
  void ReleaseFromDrain();

  [[nodiscard]] uint32_t serial() const { return serial_; }
  [[nodiscard]] uint32_t tid() const { return tid_; }
  [[nodiscard]] uint32_t name() const {
    return name_.load(std::memory_order_acquire);
  }
  [[nodiscard]] const char* system_name() const { return system_name_.data(); }

 private:
  struct Block;

  static Block* NewBlock(bool beyond_ceiling);
  static void FreeBlock(Block* block);
  void Release();

  std::atomic<Slot*> cursor_ = nullptr;
  uint64_t top_ = UINT64_MAX;
  int32_t credit_ = 0;  // Free slots, less one for each open scope.
  uint32_t window_ = 0;
  uint32_t high_ = 0;
  Block* tail_ = nullptr;

  // A cache line of its own keeps the drain thread out of the writer's way.
  alignas(64) Block* head_ = nullptr;
  const Slot* read_ = nullptr;
  ThreadQueue* older_ = nullptr;
  uint32_t cell_ = 0;
  uint32_t serial_ = 0;
  uint32_t tid_ = 0;
  std::atomic<uint32_t> name_ = 0;
  std::atomic<int> owners_ = 2;
  bool exited_ = false;
  std::array<char, 16> system_name_ = {};
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_THREAD_QUEUE_H_
