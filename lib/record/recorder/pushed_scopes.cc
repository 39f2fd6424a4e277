// Records the scopes that need not nest: push/pop scopes as in NVTX, spans
// (scopes that are ended by id) and the scopes of fibers. Each thread has a
// list of its open ones, and a scope that turns out not to nest is recorded as
// a range, an interval without a parent.
//
// The scopes in a ThreadQueue must nest strictly. This file maps scopes that do
// not nest onto that model. A "plain scope" is one from gpuprof.h, whose handle
// the program holds.
//
// If a pushed scope or span is still open when an outer scope ends, it is
// converted into a range. A plain scope cannot be converted, because its handle
// is its position in the queue. In that case the outer scope becomes the range
// instead, and a placeholder keeps its position in the queue until all scopes
// inside it have ended.
//
// If a plain scope ends while another plain scope is open inside it, either a
// longjmp skipped the inner end, or the thread switched to another fiber or
// coroutine. A switch is assumed if the thread is not running on its pthread
// stack, or if a scope that seemed skipped ends later. The thread is then
// "interleaved": from then on, each new scope of the thread is tracked as a
// span, so that it can become a range if it does not nest.
#include "record/recorder/pushed_scopes.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <utility>

#include "record/preload/own_stack.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_state.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

// Only a program that forgets to pop goes deeper.
constexpr size_t kMaxPushed = 4096;

// Reserved values of Entry::stack.
constexpr uint32_t kPlaceholder = 0;
constexpr uint32_t kSpanStack = UINT32_MAX;
// Plain scopes that were open when interleaving was detected. For these
// entries, Entry::span is the scope's handle.
constexpr uint32_t kAdoptedStack = UINT32_MAX - 1;

// A ring buffer of the latest spans that were ended by a thread other than the
// one that began them. Only the owning thread can remove a span from its queue,
// so each thread checks this buffer whenever it begins or ends a span.
constexpr size_t kMaxRemoteEnds = 256;
constinit std::atomic<uint64_t> remote_ends[kMaxRemoteEnds] = {};
constinit std::atomic<uint64_t> remote_ends_claimed = 0;
constinit std::atomic<uint64_t> remote_ends_written = 0;

// One open pushed scope, span or placeholder.
struct Entry {
  [[nodiscard]] uint64_t scope() const { return handle & ~kWatcherBits; }
  [[nodiscard]] uint64_t MoveToRange() const {
    return MoveScopeToRange(scope(), stack == kSpanStack ? span : NewRangeId());
  }

  uint64_t handle;  // Position in the queue, if any, and the watcher bits.
  uint64_t range;   // Non-zero once converted into a range.
  uint64_t span;    // Zero for a push/pop scope.
  uint32_t stack;
  int depth;  // Within `stack`.
};

}  // namespace

// The open entries of all stacks of one thread, in the order of their begins.
struct PushedScopes {
  Entry* begin() { return entries; }
  Entry* end() { return entries + size; }
  // Returns the newest entry of `stack` with the id `span`, or null.
  Entry* Innermost(uint32_t stack, uint64_t span = 0) {
    for (Entry* entry = end(); entry != begin();) {
      --entry;
      if (entry->stack == stack && entry->span == span) return entry;
    }
    return nullptr;
  }
  void Erase(Entry* entry) {
    if (entry + 1 != end()) std::copy(entry + 1, end(), entry);
    --size;
  }

  size_t size;
  uint64_t overflow_depth;    // Unpopped pushes that did not fit.
  uint64_t remote_ends_seen;  // remote_ends_written at the last check.
  Entry entries[kMaxPushed];
};

namespace {

// Uses mmap rather than malloc, because the push may come from inside an
// allocator. The memory is unmapped at thread exit. Returns null on failure.
[[gnu::noinline]] PushedScopes* MakePushedScopes(ThreadState& state) {
  static const pthread_key_t kKey = [] {
    pthread_key_t key = 0;
    const auto release = [](void* memory) {
      thread_state.pushed = nullptr;
      thread_state.placeholders = 0;
      thread_state.is_interleaved = false;
      munmap(memory, sizeof(PushedScopes));
    };
    return pthread_key_create(&key, release) == 0 ? key : PTHREAD_KEYS_MAX;
  }();
  const int error = errno;
  void* memory = mmap(nullptr, sizeof(PushedScopes), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  errno = error;
  if (memory == MAP_FAILED) return nullptr;
  state.pushed = static_cast<PushedScopes*>(memory);
  pthread_setspecific(kKey, memory);
  return state.pushed;
}

// Whether a plain scope is open inside `outer`, that is, whether the queue has
// more scopes open inside it than there are entries for.
bool ContainsPlainScope(const ThreadState& state, Entry* outer) {
  if (!state.IsOpen(outer->scope())) return false;
  const uint64_t pushed_inside = std::count_if(
      outer + 1, state.pushed->end(),
      [&](const Entry& inner) { return state.IsOpen(inner.scope()); });
  return state.queue->top() - outer->scope() > pushed_inside;
}

// Converts `entry` into a range and leaves a placeholder at its position in the
// queue. Returns the id of the range.
uint64_t ReplaceWithPlaceholder(ThreadState& state, Entry& entry) {
  const Entry moved = entry;
  entry = {.handle = entry.scope(), .stack = kPlaceholder};
  ++state.placeholders;
  state.fast_queue = &null_queue;
  return moved.MoveToRange();
}

// Like EndScope, but treats `handle` as a position in the queue, without
// checking for spans or interleaving.
void EndInQueue(uint64_t handle) {
  const common::Ticks now = common::ReadCycleCounter();
  if (handle != 0) EndScopeInQueue(handle, now);
}

// Ends the scope or span of the entry `found`. If it is the innermost scope, it
// just ends. If a plain scope is open inside it, it becomes a range that ends
// now. Otherwise EndInQueue turns any entries inside it into ranges.
[[gnu::always_inline]] inline void End(ThreadState& state, Entry* found) {
  PushedScopes* pushed = state.pushed;
  if (found + 1 == pushed->end() && found->handle == state.fast_queue->top())
      [[likely]] {
    --pushed->size;
    return EndScope(found->handle);
  }
  const Entry entry = *found;
  if (ContainsPlainScope(state, found)) [[unlikely]] {
    EndRange(ReplaceWithPlaceholder(state, *found));
    // A handle of only watcher bits notifies the watchers, and ends no scope.
    return EndInQueue(entry.handle & kWatcherBits);
  }
  pushed->Erase(found);
  if (entry.range != 0) EndRange(entry.range);
  EndInQueue(entry.handle);
}

// Removes this thread's spans that other threads have ended. Each becomes a
// range, whose end the other thread has already recorded.
[[gnu::noinline]] void ApplyRemoteEnds(ThreadState& state) {
  PushedScopes& pushed = *state.pushed;
  pushed.remote_ends_seen = remote_ends_written;
  for (const std::atomic<uint64_t>& span : remote_ends) {
    Entry* found = pushed.Innermost(kSpanStack, span);
    if (found == nullptr) continue;
    const uint64_t watcher_bits = found->handle & kWatcherBits;
    if (state.IsOpen(found->scope())) {
      ReplaceWithPlaceholder(state, *found);
    } else {
      pushed.Erase(found);
    }
    EndInQueue(watcher_bits);
  }
  if (state.placeholders != 0) DropPlaceholders(ReadEventClock());
}

[[gnu::always_inline]] inline void CheckForRemoteEnds(ThreadState& state) {
  if (state.pushed->remote_ends_seen !=
      remote_ends_written.load(std::memory_order_relaxed)) [[unlikely]] {
    ApplyRemoteEnds(state);
  }
}

// Encodes a span id as a handle. The low 29 bits of the id stay in place, and
// the rest move to the high half, which leaves bits 29 to 31 free for
// kHandleIsSpan and the watcher bits. SpanOfHandle is the inverse.
uint64_t HandleOfSpan(uint64_t span) {
  return (span / kHandleIsSpan) << 32 | kHandleIsSpan | span % kHandleIsSpan;
}

uint64_t SpanOfHandle(uint64_t handle) {
  return (handle >> 32) * kHandleIsSpan + handle % kHandleIsSpan;
}

// On an interleaved thread, BeginScope adds an entry through WrapInSpan.
// PushScope and BeginSpan keep their own entry for the scope, so they call this
// to remove the extra one. Returns the scope's handle in the queue.
[[gnu::always_inline]] inline uint64_t UnwrapSpan(PushedScopes& pushed,
                                                  uint64_t handle) {
  if ((handle & kHandleIsSpan) == 0) [[likely]] {
    return handle;
  }
  return pushed.entries[--pushed.size].handle;
}

// Whether the current stack frame lies outside the thread's pthread stack.
// Events are ignored meanwhile, because pthread_getattr_np calls malloc.
bool IsOnFiberStack() {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  void* stack = nullptr;
  size_t size = 0;
  ThreadState& state = thread_state;
  const bool was_ignored = std::exchange(state.is_ignored, true);
  ThreadQueue* const fast_queue = std::exchange(state.fast_queue, &null_queue);
  const int error = errno;
  CallOnOwnStack([&] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
  });
  errno = error;
  state.fast_queue = fast_queue;
  state.is_ignored = was_ignored;
  return size != 0 && frame - reinterpret_cast<uintptr_t>(stack) >= size;
}

// Marks the thread as interleaved, and adds an entry for each plain scope that
// is open inside `outer`.
void BeginInterleaving(ThreadState& state, uint64_t outer) {
  PushedScopes* pushed =
      state.pushed != nullptr ? state.pushed : MakePushedScopes(state);
  if (pushed == nullptr) return;
  state.is_interleaved = true;
  state.fast_queue = &null_queue;
  for (uint64_t scope = outer + 1;
       state.IsOpen(scope) && pushed->size < kMaxPushed; ++scope) {
    const auto matches = [&](const Entry& e) { return e.scope() == scope; };
    if (std::none_of(pushed->begin(), pushed->end(), matches)) {
      pushed->entries[pushed->size++] = {
          .handle = scope, .span = scope, .stack = kAdoptedStack};
    }
  }
}

// Whether a plain scope without an entry is open inside `scope`.
bool ContainsUntrackedScope(const ThreadState& state, uint64_t scope) {
  uint64_t inside = state.queue->top() - scope;
  if (state.pushed != nullptr) {
    inside -= std::count_if(
        state.pushed->begin(), state.pushed->end(), [&](const Entry& entry) {
          return entry.scope() > scope && state.IsOpen(entry.scope());
        });
  }
  return inside != 0;
}

// In these two functions, `values` is a Number or Args.
[[gnu::always_inline]] inline int PushScopeWith(uint32_t stack, uint32_t name,
                                                auto values) {
  ThreadState& state = thread_state;
  PushedScopes* pushed =
      state.pushed != nullptr ? state.pushed : MakePushedScopes(state);
  if (pushed == nullptr || pushed->size == kMaxPushed) [[unlikely]] {
    if (pushed != nullptr) ++pushed->overflow_depth;
    CountDroppedScope();
    return -1;
  }
  const Entry* outer = pushed->Innermost(stack);
  const int depth = outer == nullptr ? 0 : outer->depth + 1;
  Entry& entry = pushed->entries[pushed->size++];
  entry = {.stack = stack, .depth = depth};
  if (name != 0) {
    entry.handle = UnwrapSpan(*pushed, BeginScope(name, values));
  }
  return depth;
}

[[gnu::always_inline]] inline uint64_t BeginSpanWith(uint32_t name,
                                                     auto values) {
  ThreadState& state = thread_state;
  PushedScopes* pushed =
      state.pushed != nullptr ? state.pushed : MakePushedScopes(state);
  if (pushed != nullptr) CheckForRemoteEnds(state);
  if (pushed == nullptr || pushed->size == kMaxPushed) [[unlikely]] {
    CountDroppedScope();
    return 0;
  }
  const uint64_t span = NewRangeId();
  const uint64_t handle = UnwrapSpan(*pushed, BeginScope(name, values));
  if (handle == 0) return 0;
  pushed->entries[pushed->size++] = {
      .handle = handle, .span = span, .stack = kSpanStack};
  return span;
}

}  // namespace

uint64_t WrapInSpan(uint64_t handle) {
  ThreadState& state = thread_state;
  PushedScopes* pushed = state.pushed;
  if (pushed == nullptr || pushed->size + 1 >= kMaxPushed) return handle;
  const uint64_t span = NewRangeId();
  pushed->entries[pushed->size++] = {
      .handle = handle, .span = span, .stack = kSpanStack};
  return HandleOfSpan(span);
}

bool EndIfInterleaved(uint64_t handle) {
  if ((handle & kHandleIsSpan) != 0) {
    EndSpan(SpanOfHandle(handle));
    return true;
  }
  ThreadState& state = thread_state;
  const uint64_t scope = handle & ~kWatcherBits;
  if (state.is_interleaved && state.pushed != nullptr) {
    if (Entry* found = state.pushed->Innermost(kAdoptedStack, scope)) {
      found->handle |= handle & kWatcherBits;
      End(state, found);
      return true;
    }
  }
  // The end of the innermost scope, or of a scope from another queue, is no
  // evidence of interleaving. The high half of a handle identifies its queue.
  if (state.queue == nullptr || scope == state.queue->top() ||
      scope >> 32 != state.queue->top() >> 32) {
    return false;
  }
  if (!state.IsOpen(scope)) {
    // The scope was closed as skipped, yet it ends now: it was on another
    // fiber.
    BeginInterleaving(state, state.queue->top());
  } else if (ContainsUntrackedScope(state, scope) &&
             (state.is_interleaved || IsOnFiberStack())) {
    // The inner scopes belong to another fiber, and will end later.
    BeginInterleaving(state, scope);
  }
  return false;
}

int PushScope(uint32_t stack, uint32_t name, Number number) {
  return PushScopeWith(stack, name, number);
}

int PushScope(uint32_t stack, uint32_t name, Args args) {
  return PushScopeWith(stack, name, args);
}

int PopScope(uint32_t stack) {
  ThreadState& state = thread_state;
  PushedScopes* pushed = state.pushed;
  if (pushed == nullptr) return -1;
  if (pushed->overflow_depth != 0) [[unlikely]] {
    --pushed->overflow_depth;
    return -1;
  }
  Entry* found = pushed->Innermost(stack);
  if (found == nullptr) return -1;
  const int depth = found->depth;
  End(state, found);
  return depth;
}

uint64_t BeginSpan(uint32_t name, Number number) {
  return BeginSpanWith(name, number);
}

uint64_t BeginSpan(uint32_t name, Args args) {
  return BeginSpanWith(name, args);
}

void EndSpan(uint64_t span) {
  ThreadState& state = thread_state;
  if (state.pushed != nullptr) {
    CheckForRemoteEnds(state);
    if (Entry* found = state.pushed->Innermost(kSpanStack, span)) [[likely]] {
      return End(state, found);
    }
  }
  // The span began on another thread.
  EndRangeBeforeBegin(span);
  remote_ends[remote_ends_claimed++ % kMaxRemoteEnds] = span;
  ++remote_ends_written;
}

bool RecordsPushedScope() {
  const ThreadState& state = thread_state;
  PushedScopes* pushed = state.pushed;
  return pushed != nullptr && pushed->size != 0 &&
         pushed->overflow_depth == 0 && state.IsOpen(pushed->end()[-1].scope());
}

void MovePushedScopesInside(uint64_t scope) {
  ThreadState& state = thread_state;
  for (Entry& entry : *state.pushed) {
    if (entry.scope() <= scope || !state.IsOpen(entry.scope())) continue;
    if (entry.stack != kPlaceholder) entry.range = entry.MoveToRange();
    entry.handle &= kWatcherBits;
  }
}

void DropPlaceholders(common::Ticks now) {
  ThreadState& state = thread_state;
  for (Entry* entry = state.pushed->end(); entry != state.pushed->begin();) {
    if ((--entry)->stack != kPlaceholder) continue;
    if (state.IsOpen(entry->handle)) {
      if (state.queue->top() != entry->handle) continue;
      state.queue->Abandon(now);
    }
    state.pushed->Erase(entry);
    --state.placeholders;
  }
}

}  // namespace gpuprof::recorder
