#include "record/recorder/slow_path.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <optional>
#include <utility>

#include "record/recorder/doorbell.h"
#include "record/recorder/comm_events.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/thread_state.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

constinit std::atomic<bool> block_when_full = false;
constinit std::atomic<bool> cycle_counter = true;
constinit std::atomic<uint64_t> dropped_scopes = 0;
constinit std::atomic<uint64_t> dropped_counters = 0;
constinit std::atomic<uint64_t> dropped_marks = 0;
constinit std::atomic<uint64_t> dropped_names = 0;
constinit std::atomic<uint64_t> dropped_exchanges = 0;
constinit pthread_key_t exit_key = 0;
constinit bool have_exit_key = false;

void ReleaseQueue(ThreadState& state, bool exited) {
  state.has_polls = false;
  state.fast = &no_queue;
  if (ThreadQueue* queue = std::exchange(state.queue, nullptr)) {
    queue->ReleaseFromThread(exited);
  }
}

common::Ticks ReadClock(const ThreadState& state) {
  return state.cycle_counter ? common::ReadCycleCounter()
                             : common::Ticks::From(common::NowNs());
}

// Keeps the slow path invisible: errno survives it, and a scope in a function
// that it calls, such as a wrapped mmap, is ignored.
class SlowPathGuard {
 public:
  explicit SlowPathGuard(ThreadState& state) : state_(state) {
    state.ignored = true;
    state.fast = &no_queue;
  }
  SlowPathGuard(const SlowPathGuard&) = delete;
  SlowPathGuard& operator=(const SlowPathGuard&) = delete;
  ~SlowPathGuard() {
    if (state_.queue != nullptr && state_.cycle_counter &&
        state_.placeholders == 0 && !state_.interleaves && !state_.has_polls &&
        !HasWatchers() && !state_.queue->IsBeyondCeiling()) {
      state_.fast = state_.queue;
    }
    state_.ignored = false;
    errno = errno_;
  }

 private:
  ThreadState& state_;
  int errno_ = errno;
};

enum class Room { kFound, kAtCeiling, kNever };

Room TryMakeRoom(ThreadState& state, uint32_t window, SlotKind kind) {
  // A range whose begin was kept must not stay open for want of room.
  const bool beyond_ceiling =
      kind == kScopeMoved || (kind > kRangeBegin && kind <= kRangeReal);
  if (ThreadQueue* queue = state.queue) {
    if (!beyond_ceiling && queue->IsBeyondCeiling()) return Room::kAtCeiling;
    if (queue->HasRoomFor(kind) || queue->ExtendLimit()) return Room::kFound;
    if (BeginsScope(kind) && queue->depth() >= kMaxDepth) return Room::kNever;
    if (!queue->Grow(beyond_ceiling)) return Room::kAtCeiling;
  } else {
    state.queue = ThreadQueue::Create(window, beyond_ceiling);
    if (state.queue == nullptr) return Room::kAtCeiling;
    state.queue->set_name(state.name);
    state.cycle_counter = cycle_counter;
    if (have_exit_key) pthread_setspecific(exit_key, &state);
  }
  return state.queue->HasRoomFor(kind) ? Room::kFound : Room::kNever;
}

// Gives the thread a queue of this window, with room for an event of `kind`.
bool MakeRoom(ThreadState& state, uint32_t window, SlotKind kind) {
  if (state.queue != nullptr && state.queue->window() != window) {
    ReleaseQueue(state, /*exited=*/false);
  }
  while (true) {
    const Room room = TryMakeRoom(state, window, kind);
    if (room != Room::kAtCeiling) return room == Room::kFound;
    if (!block_when_full || CurrentWindow() != window) return false;
    drain_doorbell.Ring();
    common::SleepNs(50'000);
  }
}

void CountDrop(SlotKind kind) {
  std::atomic<uint64_t>& count =
      kind == kCounter                      ? dropped_counters
      : kind == kCommEvent || kind == kStamp ? dropped_exchanges
      : kind == kMark || kind == kStep      ? dropped_marks
                                            : dropped_scopes;
  count.fetch_add(1, std::memory_order_relaxed);
}

// This and the next four need a SlowPathGuard. It returns the window, or zero.
uint32_t Admit(ThreadState& state, SlotKind kind) {
  const uint32_t window = CurrentWindow();
  if (window == 0 || MakeRoom(state, window, kind)) return window;
  if (CurrentWindow() == window) CountDrop(kind);
  return 0;
}

uint64_t Store(ThreadState& state, uint32_t tag, uint64_t payload,
               std::optional<common::Ticks> time) {
  const SlotKind kind = KindOf(tag);
  const uint32_t window = Admit(state, kind);
  if (window == 0) return 0;
  const common::Ticks now = time ? *time : ReadClock(state);
  if (!state.queue->IsCurrent(now)) {
    state.queue->PutTicksHigh(now);
    // That may just have undone the drain thread's Expire.
    if (CurrentWindow() != window) state.queue->Expire();
  }
  return state.queue->Put(kind, tag, now, payload);
}

void Store(ThreadState& state, const format::CommEvent& exchange) {
  if (Admit(state, kCommEvent) != 0) state.queue->Put(exchange);
}

void StorePolls(ThreadState& state) {
  if (!std::exchange(state.has_polls, false)) return;
  const Polls polls = std::exchange(state.queue->polls(), {});
  if (state.queue->window() != CurrentWindow() ||
      Store(state, TagOf(kStamp, 0), 0, common::Ticks::From(polls.last_ticks)) ==
          0) {
    return;
  }
  for (const auto& [name, count, ticks] : polls.sums) {
    if (count == 0) break;
    Store(state, {.kind = format::CommEvent::Kind::kPolls,
                  .name = name,
                  .sequence = count,
                  .bytes = ticks});
  }
}

uint64_t Record(uint32_t tag, uint64_t payload,
                std::optional<common::Ticks> time) {
  ThreadState& state = thread_state;
  if (state.ignored || !WantsEvents()) return 0;
  const SlowPathGuard guard(state);
  StorePolls(state);
  const WatchedEvent event = {KindOf(tag), NameOf(tag), payload};
  const uint64_t marks = TellWatchersBefore(event);
  const uint64_t handle = Store(state, tag, payload, time) | marks;
  TellWatchersAfter(event);
  const bool is_stored_scope = BeginsScope(event.kind) && handle != marks;
  return state.interleaves && is_stored_scope ? TurnIntoSpan(handle) : handle;
}

}  // namespace

uint64_t RecordSlowly(uint32_t tag, uint64_t payload) {
  return Record(tag, payload, std::nullopt);
}

uint64_t RecordSlowlyAt(uint32_t tag, common::Ticks time) {
  return Record(tag, 0, time);
}

void RecordSlowly(const format::CommEvent& exchange) {
  ThreadState& state = thread_state;
  // Its scope may be of a window that has closed since.
  if (state.ignored || state.queue == nullptr ||
      state.queue->window() != CurrentWindow()) {
    return;
  }
  const SlowPathGuard guard(state);
  Store(state, exchange);
}

void FlushPolls() {
  ThreadState& state = thread_state;
  if (!state.has_polls || state.ignored) return;
  const SlowPathGuard guard(state);
  StorePolls(state);
}

common::Ticks ReadEventClock() {
  return cycle_counter.load(std::memory_order_relaxed)
             ? common::ReadCycleCounter()
             : common::Ticks::From(common::NowNs());
}

void EndScopeThroughTls(uint64_t handle, uint32_t low, uint32_t high) {
  if (!EndIfInterleaved(handle)) EndScopeInQueue(handle, {low, high});
}

void EndScopeInQueue(uint64_t handle, common::Ticks cycles) {
  ThreadState& state = thread_state;
  const uint64_t scope = handle & ~kWatcherMarks;
  bool stamped = state.cycle_counter;
  FlushPolls();
  if (state.pushed != nullptr && state.IsOpen(scope) &&
      state.queue->top() != scope) {
    MovePushedScopesInside(scope);
    stamped = false;
  }
  if (state.IsOpen(scope)) {
    const common::Ticks now = stamped ? cycles : ReadClock(state);
    // Inner scopes are still open if they became ranges, or if a longjmp or a
    // mistake skipped them.
    while (state.queue->top() != scope) state.queue->Abandon(now);
    state.queue->End(now);
  }
  if (state.placeholders != 0) DropPlaceholders(ReadClock(state));
  if (handle != scope && !state.ignored) {
    const SlowPathGuard guard(state);
    TellWatchersOfEnd(handle);
  }
}

void NoteActivity() {
  ThreadState& state = thread_state;
  if (state.ignored || !HasWatchers()) return;
  const SlowPathGuard guard(state);
  // No watcher takes this kind for an event.
  TellWatchersBefore({kTicksHigh, 0, 0});
}

void CountDroppedScope() {
  if (CurrentWindow() != 0) CountDrop(kScopeBegin);
}

void CountDroppedExchange() {
  if (CurrentWindow() != 0) CountDrop(kCommEvent);
}

void ApplySettings(const ProducerSettings& settings) {
  if (!have_exit_key) {
    have_exit_key = pthread_key_create(&exit_key, [](void* state) {
                      FlushPolls();
                      ReleaseQueue(*static_cast<ThreadState*>(state), true);
                    }) == 0;
  }
  ThreadQueue::SetCeiling(settings.ceiling_bytes);
  block_when_full = settings.block_when_full;
  cycle_counter = settings.cycle_counter;
}

void CountNameOverflow() {
  dropped_names.fetch_add(1, std::memory_order_relaxed);
}

void TakeDrops(format::Losses& losses) {
  losses.scopes += dropped_scopes.exchange(0);
  losses.counters += dropped_counters.exchange(0);
  losses.marks += dropped_marks.exchange(0);
  losses.exchanges += dropped_exchanges.exchange(0);
  losses.names += dropped_names.exchange(0);
}

void NeverRecordThisThread() {
  ReleaseQueue(thread_state, /*exited=*/true);
  thread_state.ignored = true;
}

void ResetProducersAfterFork() {
  CloseWindow();
  thread_state.fast = &no_queue;
  thread_state.queue = nullptr;
  thread_state.has_polls = false;
  ThreadQueue::ForgetAllAfterFork();
}

}  // namespace gpuprof::recorder
