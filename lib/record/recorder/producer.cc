// Records events on the program's threads: scopes, ranges, counters and marks,
// both for the C API (gpuprof.h) and for the wrappers of NVTX, MPI and so on.
// This is the hot path. It reads the cycle counter and appends to the calling
// thread's queue, and leaves every other case to slow_path.cc.
#include "record/recorder/producer.h"

#include <atomic>

#include "gpuprof/gpuprof.h"
#include "record/recorder/names.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/record_inline.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_queue.h"
#include "record/recorder/thread_state.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {

constinit ThreadQueue null_queue;
constinit thread_local ThreadState thread_state;

namespace {

#if defined(__x86_64__) && defined(GPUPROF_HAVE_TLS_DESCRIPTORS)
void DetectStaticTls() {
  const intptr_t offset =
      reinterpret_cast<intptr_t>(&thread_state.fast_queue) -
      reinterpret_cast<intptr_t>(__builtin_thread_pointer());
  // A TLS descriptor is a function pointer and an argument. The argument is the
  // offset itself for static TLS, and otherwise points to the loader's tables.
  const intptr_t* descriptor = nullptr;
  asm volatile("lea recorder_thread_state@TLSDESC(%%rip), %0"
               : "=a"(descriptor)
               : "r"(offset)
               : "memory");
  // In an executable, the linker replaces the descriptor by the offset.
  if (offset < 0 && (reinterpret_cast<intptr_t>(descriptor) == offset ||
                     descriptor[1] == offset)) {
    static_tls_offset = offset;
  }
}
#else
void DetectStaticTls() {}
#endif

absl::string_view ToView(const char* name, size_t length) {
  return name == nullptr ? "" : absl::string_view(name, length);
}

[[gnu::noinline]] uint64_t BeginScopeWithNewName(absl::string_view name) {
  return WantsName(name) ? BeginScope(InternName(name, NameOrigin::kComputed))
                         : 0;
}

constinit std::atomic<uint64_t> last_range = 0;

// Returns the id of a computed name, or zero if no window is open and no
// watcher (watchers.h) needs the name. A watcher is an observer that sees
// events as they happen.
uint32_t InternIfWanted(const char* name, size_t length) {
  const absl::string_view text = ToView(name, length);
  return WantsName(text) ? InternName(text, NameOrigin::kComputed) : 0;
}

Number ToNumber(const gpuprof_number* number) {
  if (number == nullptr) return {};
  return number->is_real != 0 ? Number::Real(number->real)
                              : Number::Integer(number->integer);
}

// The fast path applies if `scope` is the innermost open scope of the queue.
[[gnu::always_inline]] inline void EndScopeInline(uint64_t scope) {
  const common::Ticks now = common::ReadCycleCounter();
  ThreadQueue* queue = nullptr;
  if (TryLoadQueue(queue) && queue->top() == scope) [[likely]] {
    queue->End(now);
  } else {
    EndScopeThroughTls(scope, now.low, now.high);
  }
}

}  // namespace

uint64_t BeginScope(uint32_t name, Number number) {
  if (number.kind == Number::kNone) {
    return Record<kScopeBegin>(TagOf(kScopeBegin, CheckOverflow(name)));
  }
  return number.kind == Number::kReal
             ? Record<kScopeBeginReal>(
                   TagOf(kScopeBeginReal, CheckOverflow(name)), number.bits)
             : Record<kScopeBeginInteger>(
                   TagOf(kScopeBeginInteger, CheckOverflow(name)), number.bits);
}

void EndScope(uint64_t scope) {
  if (scope != 0) EndScopeInline(scope);
}

uint64_t NewRangeId() {
  // Each thread reserves ids in batches, to avoid contention on the counter.
  constexpr uint64_t kBatch = 64;
  ThreadState& state = thread_state;
  if (state.last_range % kBatch == 0) {
    state.last_range = last_range.fetch_add(kBatch, std::memory_order_relaxed);
  }
  return ++state.last_range;
}

uint64_t BeginRange(uint32_t name, Number number) {
  const uint64_t id = NewRangeId();
  const uint64_t handle =
      Record<kRangeBegin>(TagOf(kRangeBegin, CheckOverflow(name)), id);
  // The kWatcherBits (watchers.h) of a handle are flags for the watchers. If no
  // other bit is set, the begin was not stored, so there is no range to attach
  // the number to.
  if (number.kind != Number::kNone && (handle & ~kWatcherBits) != 0) {
    RecordSlowly(
        TagOf(number.kind == Number::kReal ? kRangeReal : kRangeInteger, 0),
        number.bits);
  }
  return handle == 0 ? 0 : id;
}

void EndRange(uint64_t range) {
  if (range != 0) Record<kRangeEnd>(TagOf(kRangeEnd, 0), range);
}

void EndRangeBeforeBegin(uint64_t range) {
  // A non-zero name field in the tag tells the background thread to keep
  // waiting for the begin.
  Record<kRangeEnd>(TagOf(kRangeEnd, 1), range);
}

uint64_t MoveScopeToRange(uint64_t scope, uint64_t range) {
  // The low half of a handle is the scope's nesting depth.
  const auto depth = static_cast<uint32_t>(scope);
  return RecordSlowly(TagOf(kScopeMoved, depth), range) == 0 ? 0 : range;
}

void Mark(uint32_t name, Number number) {
  Record<kMark>(TagOf(kMark, CheckOverflow(name)));
  if (number.kind == Number::kNone) return;
  Record<kCounter>(TagOf(kCounter, name), BitsOf(number.AsReal()));
}

uint64_t BeginScope(uint32_t name, Args args) {
  return args.empty() ? BeginScope(name)
                      : RecordSlowly(TagOf(kScopeBegin, CheckOverflow(name)), 0,
                                     PreparedArgs(args));
}

uint64_t BeginRange(uint32_t name, Args args) {
  if (args.empty()) return BeginRange(name);
  const uint64_t id = NewRangeId();
  const uint32_t tag = TagOf(kRangeBegin, CheckOverflow(name));
  return RecordSlowly(tag, id, PreparedArgs(args)) == 0 ? 0 : id;
}

void Mark(uint32_t name, Args args) {
  if (args.empty()) return Mark(name);
  RecordSlowly(TagOf(kMark, CheckOverflow(name)), 0, PreparedArgs(args));
}

void Count(uint32_t name, double value) {
  const uint64_t bits = BitsOf(value);
  Record<kCounter>(TagOf(kCounter, CheckOverflow(name)), bits);
}

void NameThisThread(uint32_t name) {
  ThreadState& state = thread_state;
  state.name = name;
  if (state.queue != nullptr) state.queue->set_name(name);
}

void OpenWindow(uint32_t number, const ProducerSettings& settings) {
  DetectStaticTls();
  ApplySettings(settings);
  SetWindow(number);
}

void CloseWindow() { SetWindow(0); }

// The C API. With C linkage, the enclosing namespace does not affect the names.
#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] gpuprof_scope gpuprof_scope_begin_dynamic(const char* name,
                                                           size_t length) {
  const uint32_t id = FindName(ToView(name, length));
  if (id == 0) [[unlikely]] {
    return BeginScopeWithNewName(ToView(name, length));
  }
  return Record<kScopeBegin>(TagOf(kScopeBegin, id));
}

[[gnu::nothrow]] void gpuprof_scope_end(gpuprof_scope scope) {
  if (scope != 0) EndScopeInline(scope);
}

[[gnu::nothrow]] gpuprof_span gpuprof_span_begin(const char* name,
                                                 size_t length,
                                                 const gpuprof_number* number) {
  const uint32_t id = InternIfWanted(name, length);
  return id == 0 ? 0 : BeginSpan(id, ToNumber(number));
}

[[gnu::nothrow]] gpuprof_span gpuprof_detail_span(
    uint32_t name, const gpuprof_number* number) {
  return name == 0 ? 0 : BeginSpan(name, ToNumber(number));
}

[[gnu::nothrow]] gpuprof_range gpuprof_detail_range(
    uint32_t name, const gpuprof_number* number) {
  return name == 0 ? 0 : BeginRange(name, ToNumber(number));
}

[[gnu::nothrow]] void gpuprof_span_end(gpuprof_span span) {
  if (span != 0) EndSpan(span);
}

[[gnu::nothrow]] gpuprof_range gpuprof_range_begin(const char* name,
                                                   size_t length) {
  return gpuprof_range_begin_number(name, length, nullptr);
}

[[gnu::nothrow]] gpuprof_range gpuprof_range_begin_number(
    const char* name, size_t length, const gpuprof_number* number) {
  const uint32_t id = InternIfWanted(name, length);
  return id == 0 ? 0 : BeginRange(id, ToNumber(number));
}

[[gnu::nothrow]] void gpuprof_range_end(gpuprof_range range) {
  EndRange(range);
}

[[gnu::nothrow]] void gpuprof_counter_dynamic(const char* name, size_t length,
                                              double value) {
  const uint64_t bits = BitsOf(value);
  if (const uint32_t id = InternIfWanted(name, length)) {
    Record<kCounter>(TagOf(kCounter, CheckOverflow(id)), bits);
  }
}

[[gnu::nothrow]] void gpuprof_mark_dynamic(const char* name, size_t length) {
  if (const uint32_t id = InternIfWanted(name, length)) Mark(id);
}

[[gnu::nothrow]] void gpuprof_step() { Record<kStep>(TagOf(kStep, 0)); }

[[gnu::nothrow]] void gpuprof_set_thread_name(const char* name, size_t length) {
  NameThisThread(InternName(ToView(name, length), NameOrigin::kComputed));
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::recorder
