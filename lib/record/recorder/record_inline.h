// Records an event in the calling thread's queue, with as few instructions as
// possible. Only the files that are compiled with TLS descriptors may include
// it; see lib/record/CMakeLists.txt.
#ifndef GPUPROF_LIB_RECORD_RECORDER_RECORD_INLINE_H_
#define GPUPROF_LIB_RECORD_RECORDER_RECORD_INLINE_H_

#include <atomic>
#include <bit>
#include <cstdint>

#include "record/recorder/fast_path.h"
#include "record/recorder/names.h"
#include "record/recorder/thread_state.h"

namespace gpuprof::recorder {

#if defined(__x86_64__) && defined(GPUPROF_HAVE_TLS_DESCRIPTORS)
// The offset of thread_state.fast_queue from the thread pointer, or zero if it
// is unknown or not constant.
//
// Apart from reading the cycle counter, a third of a scope's cost is its two
// calls through the TLS descriptor. If the loader placed the variable in static
// TLS, as it does except after a late dlopen, those calls always return this
// offset and can be skipped.
[[gnu::visibility("hidden")]] inline constinit std::atomic<intptr_t>
    static_tls_offset = 0;

// Loads thread_state.fast_queue without the TLS descriptor. Returns false if
// that is not possible, and the caller must then access thread_state normally.
[[gnu::always_inline]] inline bool TryLoadQueue(ThreadQueue*& queue) {
  const intptr_t offset = static_tls_offset.load(std::memory_order_relaxed);
  if (offset == 0) [[unlikely]] {
    return false;
  }
  asm volatile("mov %%fs:(%1), %0" : "=r"(queue) : "r"(offset));
  return true;
}
#else
[[gnu::always_inline]] inline bool TryLoadQueue(ThreadQueue*& queue) {
  queue = thread_state.fast_queue;
  return true;
}
#endif

// The fallback of Record(), below, for when TryLoadQueue fails. It is out of
// line to keep the TLS call off the fast path.
template <SlotKind kKind>
[[gnu::noinline]] uint64_t RecordThroughTls(uint32_t tag, uint64_t payload) {
  return RecordIn<kKind>(thread_state.fast_queue, common::ReadCycleCounter(),
                         tag, payload);
}

// Returns zero if the event is not recorded. The cycle counter is read first,
// so that the CPU overlaps the remaining work with that slow instruction.
template <SlotKind kKind>
[[gnu::always_inline]] inline uint64_t Record(
    uint32_t tag, uint64_t payload = 0,
    common::Ticks now = common::ReadCycleCounter()) {
  ThreadQueue* queue = nullptr;
  return TryLoadQueue(queue) ? RecordIn<kKind>(queue, now, tag, payload)
                             : RecordThroughTls<kKind>(tag, payload);
}

// Returns `id`, and counts a lost name if the name table was full.
inline uint32_t CheckOverflow(uint32_t id) {
  if (id == kOverflowName) [[unlikely]] {
    CountNameOverflow();
  }
  return id;
}

// Returns the bits of `value`, and forces them into an integer register before
// any TLS access. In glibc before 2.40, a thread's first access through a TLS
// descriptor can clobber vector registers.
[[gnu::always_inline]] inline uint64_t BitsOf(double value) {
  auto bits = std::bit_cast<uint64_t>(value);
  asm volatile("" : "+r"(bits) : : "memory");
  return bits;
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_RECORD_INLINE_H_
