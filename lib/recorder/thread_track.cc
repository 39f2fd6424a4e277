#include "recorder/thread_track.h"

#include <algorithm>
#include <array>
#include <bit>

namespace gpuprof::recorder {
namespace {

static_assert(static_cast<format::EventKind>(kStep) ==
              format::EventKind::kStep);

size_t SizeOf(const format::ThreadEvents& events) {
  return events.types.size() + events.time_deltas.size() +
         events.integers.size() + events.reals.size();
}

// An end keeps 28 bits of its high half; the rest are those of `near`.
uint32_t HighHalfOfEnd(uint32_t tag, uint32_t near) {
  return near + (static_cast<int32_t>(tag - (near << kKindBits)) >> kKindBits);
}

}  // namespace

ThreadTrack::ThreadTrack(ThreadQueue* queue) : queue_(queue) {}

void ThreadTrack::BeginPass() {
  last_pass_ = queue_->released();
  mark_ = queue_->Mark();
}

void ThreadTrack::AppendPayload(SlotKind kind, uint64_t payload) {
  if (kind == kScopeBeginInteger) {
    format::AppendVarint(format::ZigZag(static_cast<int64_t>(payload)),
                         events_.integers);
  } else if (HasPayload(kind)) {
    events_.reals.append(reinterpret_cast<const char*>(&payload),
                         sizeof(payload));
  }
}

void ThreadTrack::RepeatOpenScopes(HostDraft& draft) {
  in_chunk_ = true;
  delta_base_ns_ = 0;
  events_.open_scopes = open_.size();
  for (const OpenScope& scope : open_) {
    format::AppendVarint(draft.TypeOf(scope.tag), events_.types);
    format::AppendVarint(scope.time_ns - delta_base_ns_, events_.time_deltas);
    AppendPayload(KindOf(scope.tag), scope.payload);
    delta_base_ns_ = scope.time_ns;
  }
}

size_t ThreadTrack::ReadSome(const TickMap& ticks, RangeTable& ranges,
                             HostDraft& draft) {
  const absl::Span<const Slot> slots = queue_->Read(mark_);
  if (slots.empty()) return 0;
  if (!in_chunk_) RepeatOpenScopes(draft);
  const size_t before = SizeOf(events_);
  Translate(slots, ticks, ranges, draft);
  draft.thread_bytes += SizeOf(events_) - before;
  return slots.size();
}

// The drain thread's hot loop. Its state is in locals, because every store
// through a char pointer would otherwise reload the members.
void ThreadTrack::Translate(absl::Span<const Slot> slots, const TickMap& ticks,
                            RangeTable& ranges, HostDraft& draft) {
  std::array<char, kSlotsPerBlock * 5> types;
  std::array<char, kSlotsPerBlock * format::kMaxVarintBytes> deltas;
  char* type_out = types.data();
  char* delta_out = deltas.data();
  uint32_t high = ticks_high_;
  int64_t latest_ns = latest_ns_;
  int64_t base_ns = delta_base_ns_;
  int64_t first_ns = format::Bounds::kNone;
  uint64_t scopes = 0;
  TickMap::Segment segment;

  const auto time_of = [&](Ticks stamp) {
    const uint64_t value = stamp.value();
    if (!segment.Contains(value)) [[unlikely]] {
      segment = ticks.Find(value);
      first_ns = std::min(first_ns, std::max(latest_ns, segment.ToNs(value)));
    }
    // Unserialised counter reads can be a few cycles out of order.
    latest_ns = std::max(latest_ns, segment.ToNs(value));
    return latest_ns;
  };
  const auto emit = [&](uint32_t type, int64_t time_ns) {
    type_out = format::PutVarint(type, type_out);
    delta_out = format::PutVarint(time_ns - base_ns, delta_out);
    base_ns = time_ns;
  };

  for (const Slot* next = slots.begin(); next != slots.end();) {
    const Slot slot = *next++;
    const SlotKind kind = KindOf(slot.tag);
    if (kind == kScopeEnd || kind == kScopeAbandon) {
      emit(kind == kScopeEnd ? format::HostChunk::kScopeEndType
                             : draft.TypeOf(kScopeAbandon),
           time_of({slot.ticks_low, HighHalfOfEnd(slot.tag, high)}));
      if (!open_.empty()) open_.pop_back();
      ++scopes;
      continue;
    }
    if (kind == kTicksHigh) [[unlikely]] {
      high = slot.ticks_low;
      continue;
    }
    const int64_t time_ns = time_of({slot.ticks_low, high});
    if (kind == kScopeBegin) [[likely]] {
      emit(draft.TypeOf(slot.tag), time_ns);
      open_.push_back({slot.tag, time_ns, 0});
      continue;
    }
    uint64_t payload = 0;
    if (HasPayload(kind) && next != slots.end()) {
      payload = std::bit_cast<uint64_t>(*next++);
    }
    if (kind == kRangeBegin) {
      ranges.Begin(static_cast<int64_t>(payload), slot.tag >> kKindBits,
                   queue_->tid(), time_ns);
    } else if (kind == kRangeEnd) {
      ranges.End(static_cast<int64_t>(payload), queue_->tid(), time_ns, draft);
    } else {
      emit(draft.TypeOf(slot.tag), time_ns);
      AppendPayload(kind, payload);
      if (BeginsScope(kind)) {
        open_.push_back({slot.tag, time_ns, payload});
      } else {
        ++(kind == kCounter ? draft.contents.counters : draft.contents.marks);
      }
    }
  }

  events_.types.append(types.data(), type_out);
  events_.time_deltas.append(deltas.data(), delta_out);
  ticks_high_ = high;
  latest_ns_ = latest_ns;
  delta_base_ns_ = base_ns;
  draft.NoteEventAt(first_ns);
  draft.contents.scopes += scopes;
}

void ThreadTrack::HandOver(HostDraft& draft) {
  const bool exited = last_pass_ && pass_done() && queue_->exited();
  if (!in_chunk_) {
    if (open_.empty()) return;
    RepeatOpenScopes(draft);
  }
  events_.tid = queue_->tid();
  events_.serial = queue_->serial();
  events_.name = queue_->name() == 0 ? queue_->system_name()
                                     : std::string(NameText(queue_->name()));
  events_.exited = exited;
  if (exited) open_.clear();
  draft.chunk.AddThread(events_);
  // A swap frees the columns; assigning empty ones would keep their memory.
  format::ThreadEvents empty;
  std::swap(events_, empty);
  in_chunk_ = false;
}

}  // namespace gpuprof::recorder
