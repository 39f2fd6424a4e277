// The drain thread's hot loop. It does the same as ThreadEncoder::TranslateOne,
// but only for the common events, and writes to buffers on the stack.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "record/encoder/thread_encoder.h"

namespace gpuprof::recorder {
namespace {

using format::CommEvent;

// The kind of the CommEvent that follows the kCommEvent slot `slot`.
CommEvent::Kind KindAfter(const Slot* slot) {
  return CommEventAfter(slot).kind;
}

// Whether `slot` is the start of a blocking MPI receive, one without a request
// id, and the next event is its completion. If this returns true, the event in
// `slot` is omitted, because its only use is to show what a thread is still
// waiting for.
bool IsCompletedBlockingReceive(const Slot* slot, const Slot* end) {
  const Slot* next = slot + 1 + kCommEventSlots;
  return KindAfter(slot) == CommEvent::Kind::kReceivePosted &&
         CommEventAfter(slot).request == 0 && next != end &&
         KindOf(next->tag) == kCommEvent &&
         KindAfter(next) == CommEvent::Kind::kReceived;
}

// Like format::PutVarint, but without a branch between one byte and two, which
// the processor could not predict for time differences. It may write one byte
// past the varint.
inline char* PutShortVarint(uint64_t value, char* out) {
  if (value >= 0x4000) [[unlikely]] {
    return format::PutVarint(value, out);
  }
  const uint64_t more = value >= 0x80 ? 1 : 0;
  out[0] = static_cast<char>(value | more << 7);
  out[1] = static_cast<char>(value >> 7);
  return out + 1 + more;
}

// The encoded values of one column, for at most one block of a queue.
class ColumnBuffer {
 public:
  ColumnBuffer() = default;  // NOLINT(*-member-init): too large to clear.
  ColumnBuffer(const ColumnBuffer&) = delete;
  ColumnBuffer& operator=(const ColumnBuffer&) = delete;
  ~ColumnBuffer() = default;

  void PutVarint(uint64_t value) { end = format::PutVarint(value, end); }
  void PutInteger(Slot slot) {
    PutVarint(format::ZigZag(std::bit_cast<int64_t>(slot)));
  }
  void PutReal(Slot slot) {
    std::memcpy(end, &slot, sizeof(slot));
    end += sizeof(slot);
  }
  void AppendTo(std::string& column) const {
    column.append(bytes_.data(), end - bytes_.data());
  }

 private:
  std::array<char, kSlotsPerBlock * format::kMaxVarintBytes> bytes_;

 public:
  char* end = bytes_.data();
};

}  // namespace

// Encodes events up to the first whose type or tick conversion is not cached,
// or for which the stack of open scopes would have to grow.
class ThreadEncoder::Batch {
 public:
  Batch(ThreadEncoder& thread, absl::Span<const Slot> slots,
        HostChunkBuilder& builder)
      : thread_(thread),
        builder_(builder),
        slot_(slots.begin()),
        end_(slots.end()),
        top_(thread.open_.data() + thread.depth_),
        latest_ns_(thread.latest_ns_) {}

  // Returns the first slot that it did not encode.
  const Slot* Run() {
    const Slot* const begin = slot_;
    while (slot_ != end_) {
      if (IsPlain(slot_->tag)) {
        has_seen_arguments_ ? EncodeScopes<true>() : EncodeScopes<false>();
        if (slot_ == end_ || IsPlain(slot_->tag)) break;
      }
      if (!EncodeOther()) break;
    }
    if (slot_ != begin) Commit();
    return slot_;
  }

 private:
  // Whether the event ends a scope, or begins one that has no value.
  static bool IsPlain(uint32_t tag) {
    return tag >> 31 == 0 || (tag & ~kNameMask) == TagOf(kScopeBegin, 0);
  }

  // The state is copied to locals, because a store through a char pointer may
  // alias any member, and would force the compiler to reload it.
  // With kWithArguments, it also encodes the scopes' numeric arguments.
  template <bool kWithArguments>
  void EncodeScopes() {
    const uint32_t high = thread_.ticks_high_;
    const common::TickMap::Segment segment = thread_.segment_;
    const uint64_t ticks_offset = (uint64_t{high} << 32) - segment.first.ticks;
    const uint64_t max_ticks =
        std::min(segment.length, common::TickMap::Segment::kMaxShortTicks);
    const int64_t slow_ns = thread_.check_->limit_ns;
    const OpenScope* const bottom = thread_.open_.data();
    const OpenScope* const stack_end = bottom + thread_.open_.size();
    NameTotal* const totals = builder_.name_totals.all().data();
    const HostChunkBuilder& builder = builder_;
    const Slot* const end = end_;
    const Slot* slot = slot_;
    OpenScope* top = top_;
    char* type_out = types_.end;
    char* delta_out = deltas_.end;
    int64_t latest_ns = latest_ns_;
    ptrdiff_t argument_slots = 0;
    for (; slot != end; ++slot) {
      // The slots are in another core's cache.
      __builtin_prefetch(reinterpret_cast<const char*>(slot) + 1024);
      const uint32_t tag = slot->tag;
      const uint64_t ticks = slot->ticks_low + ticks_offset;
      if (ticks > max_ticks) break;
      const int64_t time_ns = std::max(
          latest_ns, segment.first.ns + segment.ShortDurationNs(ticks));
      if (tag == high) {
        // A scope that may be slow is left to EndScope, which reports it.
        if (top == bottom || time_ns - top[-1].time_ns > slow_ns) break;
        --top;
        totals[std::min(NameOf(top->tag), NameTotals::kMaxName)].Add(
            time_ns - top->time_ns, time_ns);
        *type_out++ = format::HostChunk::kScopeEndType;
      } else {
        if ((tag & ~kNameMask) != TagOf(kScopeBegin, 0)) break;
        const uint32_t type = builder.CachedTypeOf(tag);
        if (type == 0 || top == stack_end) break;
        top->tag = tag;
        top->has_arguments = 0;
        top++->time_ns = time_ns;
        type_out = format::PutVarint(type, type_out);
      }
      delta_out = PutShortVarint(time_ns - latest_ns, delta_out);
      latest_ns = time_ns;
      if (!kWithArguments || tag == high || slot + 1 == end ||
          KindOf(slot[1].tag) != kArguments) {
        continue;
      }
      const uint32_t type = builder.CachedTypeOf(slot[1].tag);
      if (type == 0 || !PutNumbers(slot + 1, type)) continue;
      KeepArgumentsLater(top - 1, slot + 1);
      type_out = format::PutVarint(type, type_out);
      *delta_out++ = 0;
      const auto length = static_cast<ptrdiff_t>(1 + ValueSlotsOf(slot[1]));
      argument_slots += length;
      slot += length;
    }
    // begins + ends = the events, and begins - ends = the change in depth.
    builder_.counts.scopes +=
        ((slot - slot_ - argument_slots) - (top - top_)) / 2;
    slot_ = slot;
    top_ = top;
    types_.end = type_out;
    deltas_.end = delta_out;
    latest_ns_ = latest_ns;
  }

  // The remaining methods encode one event, or return false.
  bool EncodeOther() {
    const uint32_t type = builder_.CachedTypeOf(slot_->tag);
    const SlotKind kind = KindOf(slot_->tag);
    if (type == 0) return false;
    if (kind == kArguments) return EncodeArguments(type);
    if (kind == kCommEvent) return EncodeCommEvent(type);
    return (BeginsScope(kind) || kind == kCounter || kind == kMark) &&
           EncodeTimed(kind, type);
  }

  bool EncodeTimed(SlotKind kind, uint32_t type) {
    const uint64_t ticks =
        common::Ticks{slot_->ticks_low, thread_.ticks_high_}.value();
    if (!thread_.segment_.Contains(ticks)) return false;
    const int64_t time_ns = std::max(latest_ns_, thread_.segment_.ToNs(ticks));
    if (BeginsScope(kind)) {
      if (top_ == thread_.open_.data() + thread_.open_.size()) return false;
      *top_++ = {slot_->tag, time_ns, std::bit_cast<uint64_t>(slot_[1])};
    } else {
      ++(kind == kCounter ? builder_.counts.counters : builder_.counts.marks);
    }
    if (kind == kScopeBeginInteger) {
      integers_.PutInteger(*++slot_);
    } else if (HasPayload(kind)) {
      reals_.PutReal(*++slot_);
    }
    ++slot_;
    types_.PutVarint(type);
    deltas_.PutVarint(time_ns - std::exchange(latest_ns_, time_ns));
    return true;
  }

  bool EncodeCommEvent(uint32_t type) {
    if (KindAfter(slot_) == CommEvent::Kind::kPolls) return false;
    if (!IsCompletedBlockingReceive(slot_, end_)) {
      thread_.comm_events_.push_back(CommEventAfter(slot_));
      ++builder_.counts.exchanges;
      PutUntimed(type);
    }
    slot_ += 1 + kCommEventSlots;
    return true;
  }

  bool EncodeArguments(uint32_t type) {
    const SlotKind owner = OwnerOf(*slot_);
    const bool is_of_scope =
        owner == kScopeBegin && top_ != thread_.open_.data();
    if ((owner != kMark && !is_of_scope) || !PutNumbers(slot_, type)) {
      return false;
    }
    if (is_of_scope) KeepArgumentsLater(top_ - 1, slot_);
    has_seen_arguments_ |= is_of_scope;
    PutUntimed(type);
    slot_ += LengthOf(*slot_);
    return true;
  }

  // Encodes the values after the kArguments slot `header`, if all are numbers.
  [[gnu::always_inline]] bool PutNumbers(const Slot* header, uint32_t type) {
    uint32_t layout = builder_.NumberLayoutOf(type);
    if (layout == HostChunkBuilder::kTwoNames && ValueSlotsOf(*header) == 2) {
      for (const Slot id : {header[1], header[2]}) {
        const uint64_t index = builder_.NameInChunk(id.ticks_low).index();
        argument_integers_.PutInteger(std::bit_cast<Slot>(index));
      }
      return true;
    }
    if (std::cmp_not_equal(std::bit_width(layout), 1 + ValueSlotsOf(*header))) {
      return false;
    }
    for (; layout != 1; layout >>= 1) {
      if ((layout & 1) != 0) {
        argument_reals_.PutReal(*++header);
      } else {
        argument_integers_.PutInteger(*++header);
      }
    }
    return true;
  }

  // Most scopes end within the batch, so only Commit copies the arguments.
  // Until then, the scope's unused payload has their distance from the end of
  // the slots.
  void KeepArgumentsLater(OpenScope* scope, const Slot* header) {
    scope->has_arguments = kArgumentsInBatch;
    scope->payload = end_ - header;
    outermost_with_arguments_ = std::min<size_t>(outermost_with_arguments_,
                                                 scope - thread_.open_.data());
  }

  // Such an event has the time of the preceding one.
  void PutUntimed(uint32_t type) {
    types_.PutVarint(type);
    deltas_.PutVarint(0);
  }

  void Commit() {
    thread_.depth_ = top_ - thread_.open_.data();
    for (size_t i = outermost_with_arguments_; i < thread_.depth_; ++i) {
      if (thread_.open_[i].has_arguments != kArgumentsInBatch) continue;
      const Slot* header = end_ - thread_.open_[i].payload;
      thread_.KeepArguments(i, {header, LengthOf(*header)});
    }
    // The chunk's bounds include the time of the event before this batch.
    thread_.delta_base_ns_ = thread_.latest_ns_ = latest_ns_;
    format::ThreadEvents& events = thread_.events_;
    types_.AppendTo(events.types);
    deltas_.AppendTo(events.time_deltas);
    integers_.AppendTo(events.integers);
    reals_.AppendTo(events.reals);
    argument_integers_.AppendTo(events.arguments.integers);
    argument_reals_.AppendTo(events.arguments.reals);
  }

  static constexpr int kArgumentsInBatch =
      2;  // A value of OpenScope::has_arguments.

  ThreadEncoder& thread_;
  HostChunkBuilder& builder_;
  const Slot* slot_;
  const Slot* const end_;
  OpenScope* top_;  // After the innermost open scope.
  int64_t latest_ns_;
  bool has_seen_arguments_ = false;
  size_t outermost_with_arguments_ = SIZE_MAX;
  ColumnBuffer types_;
  ColumnBuffer deltas_;
  ColumnBuffer integers_;
  ColumnBuffer reals_;
  ColumnBuffer argument_integers_;
  ColumnBuffer argument_reals_;
};

void ThreadEncoder::TranslateBatch(absl::Span<const Slot>& slots,
                                   HostChunkBuilder& builder) {
  Batch batch(*this, slots, builder);
  slots.remove_prefix(batch.Run() - slots.begin());
}

}  // namespace gpuprof::recorder
