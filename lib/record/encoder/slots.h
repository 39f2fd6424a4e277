// The encoding of events in a thread's queue (recorder/thread_queue.h). An
// event takes one or more 8-byte slots. A scope is a named interval that nests
// on its thread. A range is one that need not nest, and may end on another
// thread.
#ifndef GPUPROF_LIB_RECORD_ENCODER_SLOTS_H_
#define GPUPROF_LIB_RECORD_ENCODER_SLOTS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "common/format/comm_event.h"

namespace gpuprof::recorder {

// The kind of an event. The first ten values equal those of format::EventKind,
// and code compares kinds by their order.
enum SlotKind : uint32_t {
  kScopeEnd,
  kScopeBegin,
  kScopeBeginInteger,
  kScopeBeginReal,
  // Closes the innermost scope without a proper end: the scope was converted
  // into a range, or a longjmp skipped its end.
  kScopeAbandon,
  kCounter,
  kMark,
  kStep,
  // Converts an open scope into a range. The tag's name field holds the scope's
  // depth, and the payload the range id. A kScopeAbandon for the scope follows.
  kScopeMoved,
  // A format::CommEvent follows in the next slots. It has no timestamp, and
  // takes the time of the preceding event.
  kCommEvent,
  kRangeBegin,
  // If the name field is non-zero, the matching begin may come much later.
  kRangeEnd,
  // These two attach a value to the range that the thread began last.
  kRangeInteger,
  kRangeReal,
  // This slot's ticks_low holds the high 32 bits of the timestamps of the
  // events that follow.
  kTicksHigh,
  // Only provides the time for the kCommEvents that follow.
  kTimestamp,
  // The named arguments of the preceding event; see ArgumentsHeader. The name
  // field holds their signature (arguments.h).
  kArguments,
};

// A tag consists of bit 31, which is set, the SlotKind in bits 26 to 30, and a
// name id in bits 0 to 25. The exception is kScopeEnd, whose tag is the high
// half of its timestamp, and so has bit 31 clear.
inline constexpr uint32_t kNameBits = 26;
inline constexpr uint32_t kNameMask = (1U << kNameBits) - 1;

constexpr uint32_t TagOf(SlotKind kind, uint32_t name) {
  return 1U << 31 | kind << kNameBits | name;
}
constexpr SlotKind KindOf(uint32_t tag) {
  return tag >> 31 == 0 ? kScopeEnd
                        : static_cast<SlotKind>(tag >> kNameBits & 31);
}
constexpr uint32_t NameOf(uint32_t tag) { return tag & kNameMask; }
constexpr bool BeginsScope(SlotKind kind) {
  return kind >= kScopeBegin && kind <= kScopeBeginReal;
}
// Whether a second slot follows, which holds a value or a range id.
constexpr bool HasPayload(SlotKind kind) {
  return kind == kScopeBeginInteger || kind == kScopeBeginReal ||
         kind == kCounter || kind == kScopeMoved ||
         (kind >= kRangeBegin && kind <= kRangeReal);
}

// The first slot of an event. `ticks_low` is the low half of the timestamp.
struct alignas(8) Slot {
  uint32_t ticks_low;
  uint32_t tag;
};

// Returns a kArguments slot. `owner` is the kind of the preceding event, and
// `values` the number of slots that follow.
constexpr Slot ArgumentsHeader(uint32_t signature, SlotKind owner,
                               size_t values) {
  return {static_cast<uint32_t>(owner << 16 | values),
          TagOf(kArguments, signature)};
}
constexpr SlotKind OwnerOf(Slot header) {
  return static_cast<SlotKind>(header.ticks_low >> 16 & 31);
}
constexpr size_t ValueSlotsOf(Slot header) { return header.ticks_low & 0xFFFF; }

// The number of slots that follow a kCommEvent slot.
inline constexpr ptrdiff_t kCommEventSlots =
    sizeof(format::CommEvent) / sizeof(Slot);

// The number of slots of the event that starts with `first`.
constexpr size_t LengthOf(Slot first) {
  const SlotKind kind = KindOf(first.tag);
  if (kind == kArguments) return 1 + ValueSlotsOf(first);
  if (kind == kCommEvent) return 1 + kCommEventSlots;
  return HasPayload(kind) ? 2 : 1;
}

// Returns the CommEvent that follows the kCommEvent slot `slot`.
inline format::CommEvent CommEventAfter(const Slot* slot) {
  format::CommEvent event;
  std::memcpy(static_cast<void*>(&event), slot + 1, sizeof(event));
  // A slot from a damaged journal may hold any byte in place of a bool.
  for (bool* flag : {&event.nccl, &event.bytes_known}) {
    uint8_t byte = 0;
    std::memcpy(&byte, flag, sizeof(byte));
    *flag = byte != 0;
  }
  return event;
}

// A queue is a list of blocks of 32 KiB, each with a header of 128 bytes.
inline constexpr size_t kSlotsPerBlock = ((32 << 10) - 128) / sizeof(Slot);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_SLOTS_H_
