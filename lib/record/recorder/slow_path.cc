// Records the events that the inline fast path cannot: creates or grows the
// thread's event queue, and blocks or counts a dropped event when the memory
// budget is used up. It also notifies the watchers (watchers.h), which observe
// events as they happen. A "window" is one period of recording, and the drain
// thread is the background thread that empties the queues.
#include "record/recorder/slow_path.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <optional>
#include <utility>

#include "record/journal/journal.h"
#include "record/recorder/comm_events.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/thread_state.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

constinit std::atomic<bool> block_when_full = false;
constinit std::atomic<bool> cycle_counter = true;
// The events that were dropped since the last TakeDropCounts.
constinit format::Losses drops;

// Counts a dropped event, also in the journal, in case no chunk follows.
void CountLoss(uint64_t format::Losses::*counter) {
  if (Journal* journal = Journal::Current()) {
    std::atomic_ref(journal->header().drops.*counter).fetch_add(1);
  }
  std::atomic_ref(drops.*counter).fetch_add(1);
}

// The destructor of this key releases a thread's queue when the thread exits.
constinit pthread_key_t exit_key = 0;
constinit bool has_exit_key = false;

void ReleaseQueue(ThreadState& state, bool exited) {
  state.has_polls = false;
  state.fast_queue = &null_queue;
  if (ThreadQueue* queue = std::exchange(state.queue, nullptr)) {
    queue->ReleaseFromThread(exited);
  }
}

common::Ticks ReadClock(const ThreadState& state) {
  return state.cycle_counter ? common::ReadCycleCounter()
                             : common::Ticks::From(common::NowNs());
}

// Hides the slow path from the program: preserves errno, and ignores events
// from functions that the slow path calls, such as an instrumented mmap
// wrapper. The destructor enables the fast path if the thread's state allows.
// The fast path stays off if events need extra work: reading the system clock,
// tracking scopes that do not nest, writing the sums of unsuccessful polls such
// as MPI_Test (comm_events.h), notifying watchers or enforcing the queues'
// memory budget.
class SlowPathGuard {
 public:
  explicit SlowPathGuard(ThreadState& state) : state_(state) {
    state.is_ignored = true;
    state.fast_queue = &null_queue;
  }
  SlowPathGuard(const SlowPathGuard&) = delete;
  SlowPathGuard& operator=(const SlowPathGuard&) = delete;
  ~SlowPathGuard() {
    if (state_.queue != nullptr && state_.cycle_counter &&
        state_.placeholders == 0 && !state_.is_interleaved &&
        !state_.has_polls && !HasWatchers() && !state_.queue->IsOverBudget()) {
      state_.fast_queue = state_.queue;
    }
    state_.is_ignored = false;
    errno = errno_;
  }

 private:
  ThreadState& state_;
  int errno_ = errno;
};

// With kOverBudget, waiting for the drain thread can help. With kTooDeep it
// cannot: the ends of the open scopes have reserved the room.
enum class Room { kFound, kOverBudget, kTooDeep };

// `more_slots` is as in ThreadQueue::HasRoomFor.
Room TryMakeRoom(ThreadState& state, uint32_t window, SlotKind kind,
                 ptrdiff_t more_slots) {
  // These events (the end or value of a range, and the conversion of a scope
  // into a range) may exceed the memory budget, because a range whose begin was
  // recorded must not lose its end.
  const bool ignore_budget =
      kind == kScopeMoved || (kind > kRangeBegin && kind <= kRangeReal);
  if (ThreadQueue* queue = state.queue) {
    if (!ignore_budget && queue->IsOverBudget()) return Room::kOverBudget;
    if (queue->HasRoomFor(more_slots) ||
        (queue->ExtendLimit() && queue->HasRoomFor(more_slots))) {
      return Room::kFound;
    }
    if (BeginsScope(kind) && queue->depth() >= kMaxDepth) return Room::kTooDeep;
    if (!queue->Grow(ignore_budget)) return Room::kOverBudget;
  } else {
    state.queue = ThreadQueue::Create(window, ignore_budget);
    if (state.queue == nullptr) return Room::kOverBudget;
    state.queue->set_name(state.name);
    state.cycle_counter = cycle_counter;
    if (has_exit_key) pthread_setspecific(exit_key, &state);
  }
  return state.queue->HasRoomFor(more_slots) ? Room::kFound : Room::kTooDeep;
}

// Ensures that the thread has a queue for `window` with room for an event of
// `kind`. Returns false if the event must be dropped.
bool MakeRoom(ThreadState& state, uint32_t window, SlotKind kind,
              ptrdiff_t more_slots) {
  // Only a child of _Fork or clone, which ran no fork handlers, sees a queue of
  // zeros. It has no drain thread, so it must stop recording.
  if (state.queue != nullptr && state.queue->window() == 0) {
    ResetProducersAfterFork();
    return false;
  }
  if (state.queue != nullptr && state.queue->window() != window) {
    ReleaseQueue(state, /*exited=*/false);
  }
  while (true) {
    const Room room = TryMakeRoom(state, window, kind, more_slots);
    if (room != Room::kOverBudget) return room == Room::kFound;
    if (!block_when_full || CurrentWindow() != window) return false;
    drain_doorbell.Ring();
    common::SleepNs(50'000);
  }
}

void CountDrop(SlotKind kind) {
  using format::Losses;
  CountLoss(kind == kCounter                           ? &Losses::counters
            : kind == kCommEvent || kind == kTimestamp ? &Losses::exchanges
            : kind == kMark || kind == kStep           ? &Losses::marks
                                                       : &Losses::scopes);
}

// Makes room for an event and returns the current window. Returns zero if no
// window is open or the event is dropped. This function, Store and StorePolls
// require a SlowPathGuard.
uint32_t ReserveOrDrop(ThreadState& state, SlotKind kind,
                       ptrdiff_t more_slots) {
  const uint32_t window = CurrentWindow();
  if (window == 0 || MakeRoom(state, window, kind, more_slots)) return window;
  if (CurrentWindow() == window) CountDrop(kind);
  return 0;
}

// Appends an event, stamped with `time` or else the current time. Returns the
// handle of the innermost open scope, or zero if the event is not stored.
uint64_t Store(ThreadState& state, uint32_t tag, uint64_t payload,
               std::optional<common::Ticks> time,
               const PreparedArgs& args = {}) {
  const SlotKind kind = KindOf(tag);
  const uint32_t window =
      ReserveOrDrop(state, kind, static_cast<ptrdiff_t>(args.slots()));
  if (window == 0) return 0;
  const common::Ticks now = time ? *time : ReadClock(state);
  if (!state.queue->MatchesTicksHigh(now)) {
    state.queue->PutTicksHigh(now);
    // If the window closed meanwhile, PutTicksHigh may have undone the drain
    // thread's call of ThreadQueue::Expire, which keeps the fast path from
    // writing to the queue of a closed window. So call Expire again.
    if (CurrentWindow() != window) state.queue->Expire();
  }
  if (!args.empty()) args.Write(kind, state.queue->ArgumentsOfNext(kind));
  return state.queue->Put(kind, tag, now, payload, args.slots());
}

void Store(ThreadState& state, const format::CommEvent& event) {
  if (ReserveOrDrop(state, kCommEvent, kCommEventSlots) != 0) {
    state.queue->Put(event);
  }
}

// Writes one CommEvent for each polling function, such as MPI_Test, that the
// thread has called without success. The event's `sequence` is the number of
// calls, and its `bytes` is their total time in clock ticks.
void StorePolls(ThreadState& state) {
  if (!std::exchange(state.has_polls, false)) return;
  const PollSums polls = std::exchange(state.queue->polls(), {});
  if (state.queue->window() != CurrentWindow() ||
      Store(state, TagOf(kTimestamp, 0), 0,
            common::Ticks::From(polls.last_ticks)) == 0) {
    return;
  }
  for (const auto& [name, count, ticks] : polls.sums) {
    if (count == 0) break;
    // The drain thread converts the ticks to nanoseconds.
    Store(state, format::CommEvent::Polls(name, count, ticks));
  }
}

// Stores the event, and notifies the watchers both before and after. The result
// has a bit for each watcher that wants the end of the scope, and so can be
// non-zero even if the event was not stored.
uint64_t Record(uint32_t tag, uint64_t payload,
                std::optional<common::Ticks> time,
                const PreparedArgs& args = {}) {
  ThreadState& state = thread_state;
  if (state.is_ignored || !WantsEvents()) return 0;
  const SlowPathGuard guard(state);
  StorePolls(state);
  const WatchedEvent event = {KindOf(tag), NameOf(tag), payload};
  const uint64_t watcher_bits = NotifyWatchersBefore(event);
  const uint64_t handle = Store(state, tag, payload, time, args) | watcher_bits;
  NotifyWatchersAfter(event);
  const bool is_stored_scope =
      BeginsScope(event.kind) && handle != watcher_bits;
  return state.is_interleaved && is_stored_scope ? WrapInSpan(handle) : handle;
}

}  // namespace

uint64_t RecordSlowly(uint32_t tag, uint64_t payload) {
  return Record(tag, payload, std::nullopt);
}

uint64_t RecordSlowly(uint32_t tag, uint64_t payload,
                      const PreparedArgs& args) {
  return Record(tag, payload, std::nullopt, args);
}

uint64_t RecordSlowlyAt(uint32_t tag, common::Ticks time) {
  return Record(tag, 0, time);
}

void RecordSlowly(const format::CommEvent& event) {
  ThreadState& state = thread_state;
  // The enclosing scope may belong to a window that has since closed.
  if (state.is_ignored || state.queue == nullptr ||
      state.queue->window() != CurrentWindow()) {
    return;
  }
  const SlowPathGuard guard(state);
  Store(state, event);
}

void FlushPolls() {
  ThreadState& state = thread_state;
  if (!state.has_polls || state.is_ignored) return;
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
  const uint64_t scope = handle & ~kWatcherBits;
  // `cycles` is the cycle count that the caller read for the scope's end. It is
  // unusable if the queue uses the system clock, or if events with later
  // timestamps are recorded below.
  bool can_use_cycles = state.cycle_counter;
  FlushPolls();
  if (state.pushed != nullptr && state.IsOpen(scope) &&
      state.queue->top() != scope) {
    MovePushedScopesInside(scope);
    can_use_cycles = false;
  }
  if (state.IsOpen(scope)) {
    const common::Ticks now = can_use_cycles ? cycles : ReadClock(state);
    // Inner scopes are still open if they became ranges, or if a longjmp or a
    // mistake skipped them.
    while (state.queue->top() != scope) state.queue->Abandon(now);
    state.queue->End(now);
  }
  if (state.placeholders != 0) DropPlaceholders(ReadClock(state));
  // `handle` and `scope` differ if the handle has watcher bits.
  if (handle != scope && !state.is_ignored) {
    const SlowPathGuard guard(state);
    NotifyWatchersOfEnd(handle);
  }
}

void NoteActivity() {
  ThreadState& state = thread_state;
  if (state.is_ignored || !HasWatchers()) return;
  const SlowPathGuard guard(state);
  // Watchers treat kTicksHigh as activity, but not as an event of the program.
  NotifyWatchersBefore({kTicksHigh, 0, 0});
}

void CountDroppedScope() {
  if (CurrentWindow() != 0) CountDrop(kScopeBegin);
}

void CountDroppedCommEvent() {
  if (CurrentWindow() != 0) CountDrop(kCommEvent);
}

void ApplySettings(const ProducerSettings& settings) {
  if (!has_exit_key) {
    has_exit_key = pthread_key_create(&exit_key, [](void* state) {
                     FlushPolls();
                     ReleaseQueue(*static_cast<ThreadState*>(state), true);
                   }) == 0;
  }
  ThreadQueue::SetBudget(settings.budget_bytes);
  block_when_full = settings.block_when_full;
  cycle_counter = settings.cycle_counter;
}

void CountNameOverflow() { CountLoss(&format::Losses::names); }

void CountLostArgument() { CountLoss(&format::Losses::arguments); }

void TakeDropCounts(format::Losses& losses) {
  for (const format::LossCounter& counter : format::kLossCounters) {
    // Most passes find no drops, and a load is cheaper than an exchange.
    const std::atomic_ref count(drops.*counter.count);
    if (count.load() != 0) losses.*counter.count += count.exchange(0);
  }
}

void NeverRecordThisThread() {
  ReleaseQueue(thread_state, /*exited=*/true);
  thread_state.is_ignored = true;
}

void ResetProducersAfterFork() {
  CloseWindow();
  thread_state.fast_queue = &null_queue;
  thread_state.queue = nullptr;
  thread_state.has_polls = false;
  ThreadQueue::ResetAfterFork();
  Journal::ResetAfterFork();
}

}  // namespace gpuprof::recorder
