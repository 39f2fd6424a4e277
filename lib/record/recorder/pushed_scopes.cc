// A queue's scopes must nest. So one that is still open when an outer one ends
// goes on as a range. A scope of gpuprof.h cannot, since the program holds its
// handle. There the outer one becomes the range, and leaves a placeholder in
// the queue until it is the innermost.
//
// When a scope of gpuprof.h ends around another, either a longjmp has skipped
// the inner one's end, or the thread has switched to another fiber or
// coroutine. It is taken for a switch if the thread is off its own stack, or
// once a skipped scope does end. From then on, all the thread's scopes are
// spans.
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
constexpr uint32_t kPlaceholder = 0;
constexpr uint32_t kSpans = UINT32_MAX;
// Scopes that were open at the first switch. Their `span` is their handle.
constexpr uint32_t kAdopted = UINT32_MAX - 1;

// The latest spans that ended on another thread than their own, which alone can
// take them off its queue.
constexpr size_t kMaxStrays = 256;
constinit std::atomic<uint64_t> strays[kMaxStrays] = {};
constinit std::atomic<uint64_t> strays_begun = 0;
constinit std::atomic<uint64_t> strays_written = 0;

struct Entry {
  [[nodiscard]] uint64_t scope() const { return handle & ~kWatcherMarks; }
  [[nodiscard]] uint64_t MoveToRange() const {
    return MoveScopeToRange(scope(), stack == kSpans ? span : NewRangeId());
  }

  uint64_t handle;
  uint64_t range;
  uint64_t span;
  uint32_t stack;
  int depth;
};

}  // namespace

struct PushedScopes {
  Entry* begin() { return entries; }
  Entry* end() { return entries + size; }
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
  uint64_t beyond_limit;
  uint64_t strays_seen;
  Entry entries[kMaxPushed];
};

namespace {

// Not from malloc, since a push may sit inside an allocator.
[[gnu::noinline]] PushedScopes* MakePushedScopes(ThreadState& state) {
  static const pthread_key_t kKey = [] {
    pthread_key_t key = 0;
    const auto release = [](void* memory) {
      thread_state.pushed = nullptr;
      thread_state.placeholders = 0;
      thread_state.interleaves = false;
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

bool HoldsScopeOfProgram(const ThreadState& state, Entry* outer) {
  if (!state.IsOpen(outer->scope())) return false;
  const uint64_t pushed_inside = std::count_if(
      outer + 1, state.pushed->end(),
      [&](const Entry& inner) { return state.IsOpen(inner.scope()); });
  return state.queue->top() - outer->scope() > pushed_inside;
}

// Returns the range that goes on.
uint64_t LeavePlaceholder(ThreadState& state, Entry& entry) {
  const Entry moved = entry;
  entry = {.handle = entry.scope(), .stack = kPlaceholder};
  ++state.placeholders;
  state.fast = &no_queue;
  return moved.MoveToRange();
}

// Unlike EndScope, it takes the handle for what the queue gave out.
void EndInQueue(uint64_t handle) {
  const common::Ticks now = common::ReadCycleCounter();
  if (handle != 0) EndScopeInQueue(handle, now);
}

[[gnu::always_inline]] inline void End(ThreadState& state, Entry* found) {
  PushedScopes* pushed = state.pushed;
  if (found + 1 == pushed->end() && found->handle == state.fast->top())
      [[likely]] {
    --pushed->size;
    return EndScope(found->handle);
  }
  const Entry entry = *found;
  if (HoldsScopeOfProgram(state, found)) [[unlikely]] {
    EndRange(LeavePlaceholder(state, *found));
    return EndInQueue(entry.handle & kWatcherMarks);
  }
  pushed->Erase(found);
  if (entry.range != 0) EndRange(entry.range);
  EndInQueue(entry.handle);
}

[[gnu::noinline]] void TakeOffStrays(ThreadState& state) {
  PushedScopes& pushed = *state.pushed;
  pushed.strays_seen = strays_written;
  for (const std::atomic<uint64_t>& stray : strays) {
    Entry* found = pushed.Innermost(kSpans, stray);
    if (found == nullptr) continue;
    const uint64_t marks = found->handle & kWatcherMarks;
    if (state.IsOpen(found->scope())) {
      LeavePlaceholder(state, *found);
    } else {
      pushed.Erase(found);
    }
    EndInQueue(marks);
  }
  if (state.placeholders != 0) DropPlaceholders(ReadEventClock());
}

[[gnu::always_inline]] inline void LookForStrays(ThreadState& state) {
  if (state.pushed->strays_seen !=
      strays_written.load(std::memory_order_relaxed)) [[unlikely]] {
    TakeOffStrays(state);
  }
}

uint64_t HandleOfSpan(uint64_t span) {
  return (span / kHandleIsSpan) << 32 | kHandleIsSpan | span % kHandleIsSpan;
}

uint64_t SpanOfHandle(uint64_t handle) {
  return (handle >> 32) * kHandleIsSpan + handle % kHandleIsSpan;
}

// Takes back what TurnIntoSpan did, for a caller that keeps its own entry.
[[gnu::always_inline]] inline uint64_t HandleInQueue(PushedScopes& pushed,
                                                     uint64_t handle) {
  if ((handle & kHandleIsSpan) == 0) [[likely]] {
    return handle;
  }
  return pushed.entries[--pushed.size].handle;
}

bool IsOffOwnStack() {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  void* stack = nullptr;
  size_t size = 0;
  ThreadState& state = thread_state;
  const bool was_ignored = std::exchange(state.ignored, true);
  ThreadQueue* const fast = std::exchange(state.fast, &no_queue);
  const int error = errno;
  CallOnOwnStack([&] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
  });
  errno = error;
  state.fast = fast;
  state.ignored = was_ignored;
  return size != 0 && here - reinterpret_cast<uintptr_t>(stack) >= size;
}

// Gives an entry to each scope of the program that is open inside `outer`.
void BeginInterleaving(ThreadState& state, uint64_t outer) {
  PushedScopes* pushed =
      state.pushed != nullptr ? state.pushed : MakePushedScopes(state);
  if (pushed == nullptr) return;
  state.interleaves = true;
  state.fast = &no_queue;
  for (uint64_t scope = outer + 1;
       state.IsOpen(scope) && pushed->size < kMaxPushed; ++scope) {
    const auto has = [scope](const Entry& one) { return one.scope() == scope; };
    if (std::none_of(pushed->begin(), pushed->end(), has)) {
      pushed->entries[pushed->size++] = {
          .handle = scope, .span = scope, .stack = kAdopted};
    }
  }
}

bool HoldsOtherScopeOfProgram(const ThreadState& state, uint64_t scope) {
  uint64_t inside = state.queue->top() - scope;
  if (state.pushed != nullptr) {
    inside -= std::count_if(
        state.pushed->begin(), state.pushed->end(), [&](const Entry& entry) {
          return entry.scope() > scope && state.IsOpen(entry.scope());
        });
  }
  return inside != 0;
}

}  // namespace

uint64_t TurnIntoSpan(uint64_t handle) {
  ThreadState& state = thread_state;
  PushedScopes* pushed = state.pushed;
  if (pushed == nullptr || pushed->size + 1 >= kMaxPushed) return handle;
  const uint64_t span = NewRangeId();
  pushed->entries[pushed->size++] = {
      .handle = handle, .span = span, .stack = kSpans};
  return HandleOfSpan(span);
}

bool EndIfInterleaved(uint64_t handle) {
  if ((handle & kHandleIsSpan) != 0) {
    EndSpan(SpanOfHandle(handle));
    return true;
  }
  ThreadState& state = thread_state;
  const uint64_t scope = handle & ~kWatcherMarks;
  if (state.interleaves && state.pushed != nullptr) {
    if (Entry* found = state.pushed->Innermost(kAdopted, scope)) {
      found->handle |= handle & kWatcherMarks;
      End(state, found);
      return true;
    }
  }
  if (state.queue == nullptr || scope == state.queue->top() ||
      scope >> 32 != state.queue->top() >> 32) {
    return false;
  }
  if (!state.IsOpen(scope)) {
    BeginInterleaving(state, state.queue->top());
  } else if (HoldsOtherScopeOfProgram(state, scope) &&
             (state.interleaves || IsOffOwnStack())) {
    BeginInterleaving(state, scope);
  }
  return false;
}

int PushScope(uint32_t stack, uint32_t name, Number number) {
  ThreadState& state = thread_state;
  PushedScopes* pushed =
      state.pushed != nullptr ? state.pushed : MakePushedScopes(state);
  if (pushed == nullptr || pushed->size == kMaxPushed) [[unlikely]] {
    if (pushed != nullptr) ++pushed->beyond_limit;
    CountDroppedScope();
    return -1;
  }
  const Entry* outer = pushed->Innermost(stack);
  const int depth = outer == nullptr ? 0 : outer->depth + 1;
  Entry& entry = pushed->entries[pushed->size++];
  entry = {.stack = stack, .depth = depth};
  if (name != 0) {
    entry.handle = HandleInQueue(*pushed, BeginScope(name, number));
  }
  return depth;
}

int PopScope(uint32_t stack) {
  ThreadState& state = thread_state;
  PushedScopes* pushed = state.pushed;
  if (pushed == nullptr) return -1;
  if (pushed->beyond_limit != 0) [[unlikely]] {
    --pushed->beyond_limit;
    return -1;
  }
  Entry* found = pushed->Innermost(stack);
  if (found == nullptr) return -1;
  const int depth = found->depth;
  End(state, found);
  return depth;
}

uint64_t BeginSpan(uint32_t name, Number number) {
  ThreadState& state = thread_state;
  PushedScopes* pushed =
      state.pushed != nullptr ? state.pushed : MakePushedScopes(state);
  if (pushed != nullptr) LookForStrays(state);
  if (pushed == nullptr || pushed->size == kMaxPushed) [[unlikely]] {
    CountDroppedScope();
    return 0;
  }
  const uint64_t span = NewRangeId();
  const uint64_t handle = HandleInQueue(*pushed, BeginScope(name, number));
  if (handle == 0) return 0;
  pushed->entries[pushed->size++] = {
      .handle = handle, .span = span, .stack = kSpans};
  return span;
}

void EndSpan(uint64_t span) {
  ThreadState& state = thread_state;
  if (state.pushed != nullptr) {
    LookForStrays(state);
    if (Entry* found = state.pushed->Innermost(kSpans, span)) [[likely]] {
      return End(state, found);
    }
  }
  EndRangeAhead(span);
  strays[strays_begun++ % kMaxStrays] = span;
  ++strays_written;
}

bool RecordsPushedScope() {
  const ThreadState& state = thread_state;
  PushedScopes* pushed = state.pushed;
  return pushed != nullptr && pushed->size != 0 && pushed->beyond_limit == 0 &&
         state.IsOpen(pushed->end()[-1].scope());
}

void MovePushedScopesInside(uint64_t scope) {
  ThreadState& state = thread_state;
  for (Entry& entry : *state.pushed) {
    if (entry.scope() <= scope || !state.IsOpen(entry.scope())) continue;
    if (entry.stack != kPlaceholder) {
      entry.range = entry.MoveToRange();
    }
    entry.handle &= kWatcherMarks;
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
