#include "record/recorder/producer.h"

#include <atomic>
#include <bit>

#include "gpuprof/gpuprof.h"
#include "record/recorder/fast_path.h"
#include "record/recorder/names.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_queue.h"
#include "record/recorder/thread_state.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {

constinit ThreadQueue no_queue;
constinit thread_local ThreadState thread_state;

namespace {

#if defined(__x86_64__) && defined(GPUPROF_HAVE_TLS_DESCRIPTORS)
// The two calls through the TLS descriptor are a third of what a scope costs
// beyond its counter reads. Wherever the loader found room in static TLS, as it
// does for all but a late dlopen, they only ever return this constant.
constinit std::atomic<intptr_t> static_tls_offset = 0;

void LookForStaticTls() {
  const intptr_t offset =
      reinterpret_cast<intptr_t>(&thread_state.fast) -
      reinterpret_cast<intptr_t>(__builtin_thread_pointer());
  // A descriptor is a function and its argument: the offset itself for static
  // TLS, and a pointer to the loader's tables otherwise.
  const intptr_t* descriptor = nullptr;
  asm volatile("lea recorder_thread_state@TLSDESC(%%rip), %0"
               : "=a"(descriptor)
               : "r"(offset)
               : "memory");
  if (offset < 0 && descriptor[1] == offset) static_tls_offset = offset;
}

// Returns false if the queue has to be found through `thread_state`.
[[gnu::always_inline]] inline bool FindQueueQuickly(ThreadQueue*& queue) {
  const intptr_t offset = static_tls_offset.load(std::memory_order_relaxed);
  if (offset == 0) [[unlikely]] {
    return false;
  }
  asm volatile("mov %%fs:(%1), %0" : "=r"(queue) : "r"(offset));
  return true;
}
#else
void LookForStaticTls() {}

[[gnu::always_inline]] inline bool FindQueueQuickly(ThreadQueue*& queue) {
  queue = thread_state.fast;
  return true;
}
#endif

template <SlotKind kKind>
[[gnu::noinline]] uint64_t RecordThroughTls(uint32_t tag, uint64_t payload) {
  return RecordIn<kKind>(thread_state.fast, common::ReadCycleCounter(), tag,
                         payload);
}

// Returns zero if the event is not recorded. The counter is read before all
// else, because then the processor overlaps the rest with it.
template <SlotKind kKind>
[[gnu::always_inline]] inline uint64_t Record(
    uint32_t tag, uint64_t payload = 0,
    common::Ticks now = common::ReadCycleCounter()) {
  ThreadQueue* queue = nullptr;
  return FindQueueQuickly(queue) ? RecordIn<kKind>(queue, now, tag, payload)
                                 : RecordThroughTls<kKind>(tag, payload);
}

absl::string_view View(const char* name, size_t length) {
  return name == nullptr ? "" : absl::string_view(name, length);
}

uint32_t Counted(uint32_t id) {
  if (id == kOverflowName) [[unlikely]] {
    CountNameOverflow();
  }
  return id;
}

[[gnu::noinline]] uint64_t BeginScopeWithNewName(absl::string_view name) {
  return WantsName(name) ? BeginScope(InternName(name, NameOrigin::kComputed))
                         : 0;
}

constinit std::atomic<uint64_t> last_range = 0;

// Zero if nobody wants it.
uint32_t ComputedName(const char* name, size_t length) {
  const absl::string_view text = View(name, length);
  return WantsName(text) ? InternName(text, NameOrigin::kComputed) : 0;
}

Number NumberOf(const gpuprof_number* number) {
  if (number == nullptr) return {};
  return number->is_real != 0 ? Number::Real(number->real)
                              : Number::Integer(number->integer);
}

// A site keeps the whole tag of a plain scope, the commonest event.
[[gnu::noinline]] uint64_t RecordAtNewSite(gpuprof_site* site, uint64_t payload,
                                           SlotKind kind) {
  const uint32_t id = Counted(
      InternName(absl::NullSafeStringView(site->name), NameOrigin::kSource));
  if (id != kOverflowName) {
    std::atomic_ref(site->id).store(TagOf(kScopeBegin, id),
                                    std::memory_order_release);
  }
  return RecordSlowly(TagOf(kind, id), payload);
}

template <SlotKind kKind>
[[gnu::always_inline]] inline uint64_t RecordAt(gpuprof_site* site,
                                                uint64_t payload = 0) {
  const common::Ticks now = common::ReadCycleCounter();
  const uint32_t tag =
      std::atomic_ref(site->id).load(std::memory_order_acquire);
  if (tag == 0) [[unlikely]] {
    return RecordAtNewSite(site, payload, kKind);
  }
  return Record<kKind>(tag - TagOf(kScopeBegin, 0) + TagOf(kKind, 0), payload,
                       now);
}

// A thread's first access to its TLS can clobber vector registers in glibc
// before 2.40, so a double moves to an integer register ahead of it.
[[gnu::always_inline]] inline uint64_t BitsOf(double value) {
  auto bits = std::bit_cast<uint64_t>(value);
  asm volatile("" : "+r"(bits) : : "memory");
  return bits;
}

[[gnu::always_inline]] inline void EndScopeInline(uint64_t scope) {
  const common::Ticks now = common::ReadCycleCounter();
  ThreadQueue* queue = nullptr;
  if (FindQueueQuickly(queue) && queue->top() == scope) [[likely]] {
    queue->End(now);
  } else {
    EndScopeThroughTls(scope, now.low, now.high);
  }
}

}  // namespace

uint64_t BeginScope(uint32_t name, Number number) {
  if (number.kind == Number::kNone) {
    return Record<kScopeBegin>(TagOf(kScopeBegin, Counted(name)));
  }
  return number.kind == Number::kReal
             ? Record<kScopeBeginReal>(TagOf(kScopeBeginReal, Counted(name)),
                                       number.bits)
             : Record<kScopeBeginInteger>(
                   TagOf(kScopeBeginInteger, Counted(name)), number.bits);
}

void EndScope(uint64_t scope) {
  if (scope != 0) EndScopeInline(scope);
}

uint64_t NewRangeId() {
  // In batches, so that threads do not contend for the counter.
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
      Record<kRangeBegin>(TagOf(kRangeBegin, Counted(name)), id);
  if (number.kind != Number::kNone && (handle & ~kWatcherMarks) != 0) {
    RecordSlowly(
        TagOf(number.kind == Number::kReal ? kRangeReal : kRangeInteger, 0),
        number.bits);
  }
  return handle == 0 ? 0 : id;
}

void EndRange(uint64_t range) {
  if (range != 0) Record<kRangeEnd>(TagOf(kRangeEnd, 0), range);
}

void EndRangeAhead(uint64_t range) {
  Record<kRangeEnd>(TagOf(kRangeEnd, 1), range);
}

uint64_t MoveScopeToRange(uint64_t scope, uint64_t range) {
  const auto depth = static_cast<uint32_t>(scope);
  return RecordSlowly(TagOf(kScopeMoved, depth), range) == 0 ? 0 : range;
}

void Mark(uint32_t name, Number number) {
  Record<kMark>(TagOf(kMark, Counted(name)));
  if (number.kind == Number::kNone) return;
  Record<kCounter>(TagOf(kCounter, name), BitsOf(number.AsReal()));
}

void NameThisThread(uint32_t name) {
  ThreadState& state = thread_state;
  state.name = name;
  if (state.queue != nullptr) state.queue->set_name(name);
}

void OpenWindow(uint32_t number, const ProducerSettings& settings) {
  LookForStaticTls();
  ApplySettings(settings);
  SetWindow(number);
}

void CloseWindow() { SetWindow(0); }

// Functions with C linkage are the same in every namespace.
#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] gpuprof_scope gpuprof_scope_begin(gpuprof_site* site) {
  return RecordAt<kScopeBegin>(site);
}

[[gnu::nothrow]] gpuprof_scope gpuprof_scope_begin_int(gpuprof_site* site,
                                                       int64_t value) {
  return RecordAt<kScopeBeginInteger>(site, value);
}

[[gnu::nothrow]] gpuprof_scope gpuprof_scope_begin_real(gpuprof_site* site,
                                                        double value) {
  return RecordAt<kScopeBeginReal>(site, BitsOf(value));
}

[[gnu::nothrow]] gpuprof_scope gpuprof_scope_begin_dynamic(const char* name,
                                                           size_t length) {
  const uint32_t id = FindName(View(name, length));
  if (id == 0) [[unlikely]] {
    return BeginScopeWithNewName(View(name, length));
  }
  return Record<kScopeBegin>(TagOf(kScopeBegin, id));
}

[[gnu::nothrow]] void gpuprof_scope_end(gpuprof_scope scope) {
  EndScopeInline(scope);
}

[[gnu::nothrow]] gpuprof_span gpuprof_span_begin(const char* name,
                                                 size_t length,
                                                 const gpuprof_number* number) {
  const uint32_t id = ComputedName(name, length);
  return id == 0 ? 0 : BeginSpan(id, NumberOf(number));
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
  const uint32_t id = ComputedName(name, length);
  return id == 0 ? 0 : BeginRange(id, NumberOf(number));
}

[[gnu::nothrow]] void gpuprof_range_end(gpuprof_range range) {
  EndRange(range);
}

[[gnu::nothrow]] void gpuprof_counter(gpuprof_site* site, double value) {
  RecordAt<kCounter>(site, BitsOf(value));
}

[[gnu::nothrow]] void gpuprof_mark(gpuprof_site* site) {
  RecordAt<kMark>(site);
}

[[gnu::nothrow]] void gpuprof_counter_dynamic(const char* name, size_t length,
                                              double value) {
  const uint64_t bits = BitsOf(value);
  if (const uint32_t id = ComputedName(name, length)) {
    Record<kCounter>(TagOf(kCounter, Counted(id)), bits);
  }
}

[[gnu::nothrow]] void gpuprof_mark_dynamic(const char* name, size_t length) {
  if (const uint32_t id = ComputedName(name, length)) Mark(id);
}

[[gnu::nothrow]] void gpuprof_step() { Record<kStep>(TagOf(kStep, 0)); }

[[gnu::nothrow]] void gpuprof_set_thread_name(const char* name, size_t length) {
  NameThisThread(InternName(View(name, length), NameOrigin::kComputed));
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::recorder
