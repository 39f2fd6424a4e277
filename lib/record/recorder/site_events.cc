// The C functions that record an event at a call site: a static object that
// holds a constant name, and caches its id. The macros of gpuprof.h define a
// gpuprof_detail_site, and a program may define a gpuprof_site itself. This is
// the hot path of the macros.
#include <atomic>
#include <cstring>

#include "gpuprof/gpuprof.h"
#include "record/recorder/call_sites.h"
#include "record/recorder/producer.h"
#include "record/recorder/record_inline.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

uint32_t FirstNameAt(const gpuprof_site& site) {
  return InternName(absl::NullSafeStringView(site.name), NameOrigin::kSource);
}
uint32_t FirstNameAt(gpuprof_detail_site& site) { return RegisterSite(site); }

// Returns the site's name id, or zero if its event is not to be recorded. The
// site's `id` caches the complete tag (kind and name id) of a scope begin, not
// just the name id, because that is the most common event.
template <typename Site>
uint32_t NameAt(Site* site) {
  const std::atomic_ref tag(site->id);
  if (const uint32_t cached = tag.load(std::memory_order_acquire)) {
    return NameOf(cached);
  }
  const uint32_t id = FirstNameAt(*site);
  if (id != 0 && id != kOverflowName) {
    tag.store(TagOf(kScopeBegin, id), std::memory_order_release);
  }
  return id;
}

template <typename Site>
[[gnu::noinline]] uint64_t RecordAtNewSite(Site* site, uint64_t payload,
                                           SlotKind kind) {
  const uint32_t id = NameAt(site);
  return id == 0 ? 0 : RecordSlowly(TagOf(kind, CheckOverflow(id)), payload);
}

// Records an event at a call site, with kKind in place of the cached tag's
// kind.
template <SlotKind kKind, typename Site>
[[gnu::always_inline]] inline uint64_t RecordAt(Site* site,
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

// A site whose arguments are all numbers caches in `arguments` the id of their
// signature, and above it a checksum of the keys' addresses and the types. The
// checksum finds a call with other keys, as in `a ? arg("x", 1) : arg("y", 2)`.
[[gnu::always_inline]] inline uint32_t AddToChecksum(uint32_t checksum,
                                                     const gpuprof_arg& arg) {
  return checksum * 0x9E3779B1 +
         static_cast<uint32_t>(reinterpret_cast<uintptr_t>(arg.key)) +
         (arg.type << 28);
}

[[gnu::noinline]] uint64_t RecordArgsSlowly(gpuprof_detail_site* site,
                                            Args args, SlotKind kind) {
  const uint32_t id = NameAt(site);
  if (id == 0) return 0;
  const PreparedArgs prepared(args);
  const std::atomic_ref cached(site->arguments);
  if (prepared.are_all_numbers() && id != kOverflowName && cached == 0) {
    uint32_t checksum = 0;
    for (const gpuprof_arg& arg : args) checksum = AddToChecksum(checksum, arg);
    cached.store(uint64_t{checksum} << 32 | prepared.signature(),
                 std::memory_order_release);
  }
  return RecordSlowly(TagOf(kind, CheckOverflow(id)), 0, prepared);
}

// Returns false, and publishes nothing, if the fast path does not apply.
template <SlotKind kKind>
[[gnu::always_inline]] inline bool TryRecordArgs(gpuprof_detail_site* site,
                                                 Args args, ThreadQueue* queue,
                                                 common::Ticks now) {
  const uint64_t cached =
      std::atomic_ref(site->arguments).load(std::memory_order_acquire);
  if (cached == 0 || args.size() - 1 >= GPUPROF_MAX_ARGS ||
      !queue->MatchesTicksHigh(now) || !queue->HasRoom()) [[unlikely]] {
    return false;
  }
  Slot* const header = queue->ArgumentsOfNext(kKind);
  Slot* value = header;
  uint32_t checksum = 0;
  for (const gpuprof_arg& arg : args) {
    std::memcpy(++value, &arg.value, sizeof(Slot));
    checksum = AddToChecksum(checksum, arg);
  }
  if (checksum != cached >> 32) [[unlikely]] {
    return false;
  }
  *header = ArgumentsHeader(static_cast<uint32_t>(cached), kKind, args.size());
  const uint32_t tag =
      std::atomic_ref(site->id).load(std::memory_order_relaxed);
  queue->Put(kKind, tag - TagOf(kScopeBegin, 0) + TagOf(kKind, 0), now, 0,
             1 + args.size());
  return true;
}

// The fallback for when TryLoadQueue fails, as in Record().
template <SlotKind kKind>
[[gnu::noinline]] uint64_t RecordArgsThroughTls(gpuprof_detail_site* site,
                                                Args args) {
  ThreadQueue* const queue = thread_state.fast_queue;
  return TryRecordArgs<kKind>(site, args, queue, common::ReadCycleCounter())
             ? queue->top()
             : RecordArgsSlowly(site, args, kKind);
}

template <SlotKind kKind>
[[gnu::always_inline]] inline uint64_t RecordArgsAt(gpuprof_detail_site* site,
                                                    Args args) {
  const common::Ticks now = common::ReadCycleCounter();
  ThreadQueue* queue = nullptr;
  if (!TryLoadQueue(queue)) return RecordArgsThroughTls<kKind>(site, args);
  return TryRecordArgs<kKind>(site, args, queue, now)
             ? queue->top()
             : RecordArgsSlowly(site, args, kKind);
}

// With a constant count, the loop is unrolled and no register needs saving.
template <size_t kCount>
[[gnu::noinline]] uint64_t BeginScopeWithArgs(gpuprof_detail_site* site,
                                              const gpuprof_arg* args) {
  return RecordArgsAt<kScopeBegin>(site, {args, kCount});
}

// A site with a computed name caches its style in `id`.
[[gnu::noinline]] uint64_t BeginWithComputedName(gpuprof_detail_site* site,
                                                 absl::string_view name,
                                                 Args args) {
  if (!WantsName(name)) return 0;
  const std::atomic_ref style(site->id);
  if (style == 0) {
    style =
        StyleOfSource(nullptr, site->file, static_cast<uint32_t>(site->line));
  }
  return BeginScope(InternName(name, NameOrigin::kComputed, style), args);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] gpuprof_scope gpuprof_detail_scope(gpuprof_detail_site* site) {
  return RecordAt<kScopeBegin>(site);
}

[[gnu::nothrow]] gpuprof_scope gpuprof_detail_scope_int(
    gpuprof_detail_site* site, int64_t value) {
  return RecordAt<kScopeBeginInteger>(site, value);
}

[[gnu::nothrow]] gpuprof_scope gpuprof_detail_scope_real(
    gpuprof_detail_site* site, double value) {
  return RecordAt<kScopeBeginReal>(site, BitsOf(value));
}

[[gnu::nothrow]] gpuprof_scope gpuprof_detail_scope_args(
    gpuprof_detail_site* site, const gpuprof_arg* args, size_t count) {
  if (count == 2) return BeginScopeWithArgs<2>(site, args);
  if (count == 1) return BeginScopeWithArgs<1>(site, args);
  return RecordArgsAt<kScopeBegin>(site, {args, count});
}

[[gnu::nothrow]] gpuprof_scope gpuprof_detail_scope_dynamic(
    gpuprof_detail_site* site, const char* name, size_t length,
    const gpuprof_arg* args, size_t count) {
  const uint32_t style =
      std::atomic_ref(site->id).load(std::memory_order_acquire);
  const absl::string_view text(name, length);
  const uint32_t id = style == 0 || count != 0 ? 0 : FindName(text, style);
  if (id == 0) [[unlikely]] {
    return BeginWithComputedName(site, text, {args, count});
  }
  return Record<kScopeBegin>(TagOf(kScopeBegin, id));
}

[[gnu::nothrow]] void gpuprof_detail_mark(gpuprof_detail_site* site,
                                          const gpuprof_arg* args,
                                          size_t count) {
  if (count == 0) {
    RecordAt<kMark>(site);
  } else {
    RecordArgsAt<kMark>(site, {args, count});
  }
}

[[gnu::nothrow]] void gpuprof_detail_counter(gpuprof_detail_site* site,
                                             double value) {
  RecordAt<kCounter>(site, BitsOf(value));
}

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

[[gnu::nothrow]] void gpuprof_counter(gpuprof_site* site, double value) {
  RecordAt<kCounter>(site, BitsOf(value));
}

[[gnu::nothrow]] void gpuprof_mark(gpuprof_site* site) {
  RecordAt<kMark>(site);
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::recorder
