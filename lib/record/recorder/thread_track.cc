#include "record/recorder/thread_track.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace gpuprof::recorder {
static_assert(static_cast<format::EventKind>(kCommEvent) ==
              format::EventKind::kCommEvent);

using format::Range;

namespace {

format::CommEvent::Kind KindAfter(const Slot* slot) {
  return ExchangeAfter(slot).kind;
}

// What a blocking receive waits for matters only until it has come.
bool IsAnsweredAtOnce(const Slot* slot, const Slot* end) {
  const Slot* next = slot + 1 + kSlotsOfExchange;
  return KindAfter(slot) == format::CommEvent::Kind::kReceivePosted &&
         ExchangeAfter(slot).request == 0 && next != end &&
         KindOf(next->tag) == kCommEvent &&
         KindAfter(next) == format::CommEvent::Kind::kReceived;
}

}  // namespace

ThreadTrack::ThreadTrack(ThreadQueue::Taken queue, SlowScopes& slow,
                         bool totals_only)
    : queue_(std::move(queue)),
      slow_(&slow),
      totals_(totals_only ? std::make_unique<ThreadTotals>() : nullptr) {}

std::string ThreadTrack::name() const {
  const uint32_t given = queue_->name() != 0
                             ? queue_->name()
                             : AliasOf({AliasKey::kThread, queue_->tid(), 0});
  return given == 0 ? queue_->system_name() : std::string(NameText(given));
}

std::array<std::string*, 4> ThreadTrack::Columns() {
  return {&events_.types, &events_.time_deltas, &events_.integers,
          &events_.reals};
}

size_t ThreadTrack::ColumnBytes() {
  size_t bytes = exchanges_.size() * format::kTypicalExchangeBytes;
  for (const std::string* column : Columns()) bytes += column->size();
  return bytes;
}

void ThreadTrack::BeginPass() {
  last_pass_ = queue_->released();
  mark_ = queue_->Mark();
}

void ThreadTrack::Append(uint32_t type, int64_t time_ns, SlotKind kind,
                         uint64_t payload) {
  format::AppendVarint(type, events_.types);
  format::AppendVarint(time_ns - std::exchange(delta_base_ns_, time_ns),
                       events_.time_deltas);
  if (kind == kScopeBeginInteger) {
    format::AppendVarint(format::ZigZag(static_cast<int64_t>(payload)),
                         events_.integers);
  } else if (HasPayload(kind)) {
    events_.reals.append(reinterpret_cast<const char*>(&payload),
                         sizeof(payload));
  }
}

void ThreadTrack::Append(const format::CommEvent& exchange, int64_t time_ns,
                         HostChunkBuilder& draft) {
  Append(draft.TypeOf(TagOf(kCommEvent, 0)), time_ns, kCommEvent, 0);
  exchanges_.push_back(exchange);
}

void ThreadTrack::AppendWhatTotalsKeep(HostChunkBuilder& draft) {
  delta_base_ns_ = 0;
  events_.open_scopes = 0;
  bool leading = true;
  for (const auto& [event, exchange] : totals_->TakeEvents(open_scopes())) {
    in_chunk_ = true;
    const SlotKind kind = KindOf(event.tag);
    leading = leading && BeginsScope(kind);
    if (leading) ++events_.open_scopes;
    if (kind == kCommEvent) {
      Append(exchange, event.time_ns, draft);
    } else {
      Append(draft.TypeOf(event.tag), event.time_ns, kind, event.payload);
    }
  }
}

void ThreadTrack::RepeatOpenScopes(HostChunkBuilder& draft) {
  in_chunk_ = true;
  delta_base_ns_ = 0;
  events_.open_scopes = depth_;
  for (const OpenScope& scope : open_scopes()) {
    Append(draft.TypeOf(scope.tag), scope.time_ns, KindOf(scope.tag),
           scope.payload);
  }
}

size_t ThreadTrack::ReadSome(const common::TickMap& ticks, RangeTable& ranges,
                             HostChunkBuilder& draft) {
  absl::Span<const Slot> slots = queue_->Read(mark_);
  const size_t count = slots.size();
  if (count == 0) return 0;
  if (!in_chunk_ && !totals_) RepeatOpenScopes(draft);
  const size_t before = ColumnBytes();
  while (!slots.empty()) {
    const SlotKind kind = KindOf(slots.front().tag);
    if (kind == kCommEvent) {
      TranslateExchange(slots, draft);
    } else {
      TranslateOne(slots, ticks, ranges, draft);
    }
    // Only these kinds leave a time for the next delta to start from.
    if ((kind <= kStep || kind == kCommEvent) && !totals_) {
      TranslateRun(slots, draft);
    }
  }
  draft.thread_bytes += ColumnBytes() - before;
  return count;
}

int64_t ThreadTrack::TimeOf(Slot slot, const common::TickMap& ticks) {
  const SlotKind kind = KindOf(slot.tag);
  uint32_t high = kind == kScopeEnd ? slot.tag : ticks_high_;
  // An abandon keeps only the low bits of its high half.
  if (kind == kScopeAbandon) high += (NameOf(slot.tag) - high) & kNameMask;
  const uint64_t value = common::Ticks{slot.ticks_low, high}.value();
  if (!segment_.Contains(value)) segment_ = ticks.Find(value);
  // Unserialised counter reads can be a few cycles out of order.
  latest_ns_ = std::max(latest_ns_, segment_.ToNs(value));
  return latest_ns_;
}

void ThreadTrack::MoveScope(size_t depth, int64_t range, RangeTable& ranges,
                            HostChunkBuilder& draft) {
  if (depth == 0 || depth > depth_) return;
  const OpenScope& scope = open_[depth - 1];
  ranges.Begin({.id = range,
                .begin_ns = scope.time_ns,
                .name = NameOf(scope.tag),
                .tid = queue_->tid(),
                .flags = Range::kBeganAsScope});
  // So that a reader has the range in time for the work launched in it.
  draft.NoteEventAt(scope.time_ns);
  moved_depths_.push_back(depth);
}

void ThreadTrack::EndScope(SlotKind kind, int64_t time_ns, HostChunkBuilder& draft) {
  if (std::erase(moved_depths_, depth_) != 0) kind = kScopeMoved;
  if (!totals_) {
    Append(kind == kScopeEnd ? format::HostChunk::kScopeEndType
                             : draft.TypeOf(TagOf(kind, 0)),
           time_ns, kScopeEnd, 0);
  }
  if (depth_ == 0) return;
  if (totals_) totals_->End(open_scopes(), time_ns, kind == kScopeEnd, draft);
  const OpenScope& scope = open_[--depth_];
  if (kind == kScopeMoved) return;
  slow_->NoteEnded(NameOf(scope.tag), scope.time_ns, time_ns);
  ++draft.contents.scopes;
}

void ThreadTrack::TranslateOne(absl::Span<const Slot>& slots,
                               const common::TickMap& ticks, RangeTable& ranges,
                               HostChunkBuilder& draft) {
  const Slot slot = slots.front();
  slots.remove_prefix(1);
  const SlotKind kind = KindOf(slot.tag);
  uint64_t payload = 0;
  if (HasPayload(kind) && !slots.empty()) {
    payload = std::bit_cast<uint64_t>(slots.front());
    slots.remove_prefix(1);
  }
  if (kind == kTicksHigh) {
    ticks_high_ = slot.ticks_low;
    return;
  }
  const int64_t time_ns = TimeOf(slot, ticks);
  draft.NoteEventAt(time_ns);
  const auto range = static_cast<int64_t>(payload);
  if (kind == kRangeBegin) {
    ranges.Begin({range, time_ns, NameOf(slot.tag), queue_->tid()});
    latest_range_ = range;
  } else if (kind == kRangeEnd && NameOf(slot.tag) != 0) {
    ranges.EndAhead(range, queue_->tid(), time_ns);
  } else if (kind == kRangeEnd) {
    ranges.End(range, queue_->tid(), time_ns, draft);
  } else if (kind == kRangeInteger || kind == kRangeReal) {
    ranges.SetNumber(latest_range_,
                     kind == kRangeReal ? Range::kHasReal : Range::kHasInteger,
                     static_cast<int64_t>(payload));
  } else if (kind == kScopeMoved) {
    MoveScope(NameOf(slot.tag), range, ranges, draft);
  } else if (kind == kScopeEnd || kind == kScopeAbandon) {
    EndScope(kind, time_ns, draft);
  } else if (kind != kStamp) {
    AddEvent({slot.tag, time_ns, payload}, draft);
  }
}

void ThreadTrack::AddEvent(const TrackedEvent& event, HostChunkBuilder& draft) {
  const SlotKind kind = KindOf(event.tag);
  if (!totals_) {
    Append(draft.TypeOf(event.tag), event.time_ns, kind, event.payload);
  } else if (BeginsScope(kind)) {
    totals_->Begin();
  } else {
    totals_->Keep(event);
    draft.thread_bytes += sizeof(event);
  }
  if (BeginsScope(kind)) {
    if (depth_ == open_.size()) open_.emplace_back();
    open_[depth_++] = event;
  } else {
    ++(kind == kCounter ? draft.contents.counters : draft.contents.marks);
  }
}

void ThreadTrack::TranslateExchange(absl::Span<const Slot>& slots,
                                    HostChunkBuilder& draft) {
  format::CommEvent exchange = ExchangeAfter(slots.data());
  slots.remove_prefix(1 + kSlotsOfExchange);
  if (exchange.kind == format::CommEvent::Kind::kPolls) {
    exchange.bytes = segment_.NsOf(exchange.bytes);
  }
  draft.NoteEventAt(latest_ns_);
  ++draft.contents.exchanges;
  if (totals_) {
    totals_->Add(exchange, open_scopes(), latest_ns_, draft);
  } else {
    Append(exchange, latest_ns_, draft);
  }
}

// The drain thread's hot loop: what TranslateOne would do, for as long as
// nothing has to be looked up or to grow. Its state is in locals, because a
// store through a char pointer would reload any member.
// NOLINTNEXTLINE(readability-function-cognitive-complexity)
void ThreadTrack::TranslateRun(absl::Span<const Slot>& slots,
                               HostChunkBuilder& draft) {
  using Scratch = std::array<char, kSlotsPerBlock * format::kMaxVarintBytes>;
  Scratch types;
  Scratch deltas;
  Scratch integers;
  Scratch reals;
  char* type_out = types.data();
  char* delta_out = deltas.data();
  char* integer_out = integers.data();
  char* real_out = reals.data();
  const common::TickMap::Segment segment = segment_;
  const uint32_t high = ticks_high_;
  const int64_t slow_ns = slow_->shortest_ns();
  int64_t latest_ns = latest_ns_;
  OpenScope* const bottom = open_.data();
  OpenScope* const ceiling = bottom + open_.size();
  OpenScope* top = bottom + depth_;
  uint64_t ended = 0;

  const Slot* slot = slots.begin();
  for (const Slot* const end = slots.end(); slot != end; ++slot) {
    // The slots are in another core's cache.
    __builtin_prefetch(reinterpret_cast<const char*>(slot) + 1024);
    const uint32_t tag = slot->tag;
    const SlotKind kind = KindOf(tag);
    if (kind == kCommEvent) {
      const uint32_t type = draft.CachedTypeOf(tag);
      if (type == 0 || KindAfter(slot) == format::CommEvent::Kind::kPolls) break;
      const Slot* const own = std::exchange(slot, slot + kSlotsOfExchange);
      if (IsAnsweredAtOnce(own, end)) continue;
      exchanges_.push_back(ExchangeAfter(own));
      ++draft.contents.exchanges;
      type_out = format::PutVarint(type, type_out);
      *delta_out++ = 0;
      continue;
    }
    const uint64_t ticks =
        common::Ticks{slot->ticks_low, kind == kScopeEnd ? tag : high}.value();
    if (!segment.Contains(ticks)) break;
    const int64_t time_ns = std::max(latest_ns, segment.ToNs(ticks));
    if (kind == kScopeEnd) {
      if (top == bottom || time_ns - top[-1].time_ns > slow_ns) break;
      --top;
      ++ended;
      *type_out++ = format::HostChunk::kScopeEndType;
    } else {
      const uint32_t type = draft.CachedTypeOf(tag);
      if (type == 0 || kind == kScopeAbandon) break;
      if (BeginsScope(kind)) {
        if (top == ceiling) break;
        top->tag = tag;
        top++->time_ns = time_ns;
      } else {
        ++(kind == kCounter ? draft.contents.counters : draft.contents.marks);
      }
      type_out = format::PutVarint(type, type_out);
      if (HasPayload(kind)) {
        const auto payload = std::bit_cast<uint64_t>(*++slot);
        if (kind != kCounter) top[-1].payload = payload;
        if (kind == kScopeBeginInteger) {
          integer_out = format::PutVarint(
              format::ZigZag(static_cast<int64_t>(payload)), integer_out);
        } else {
          std::memcpy(real_out, &payload, sizeof(payload));
          real_out += sizeof(payload);
        }
      }
    }
    delta_out = format::PutVarint(time_ns - latest_ns, delta_out);
    latest_ns = time_ns;
  }

  if (slot == slots.begin()) return;
  slots.remove_prefix(slot - slots.begin());
  depth_ = top - bottom;
  delta_base_ns_ = latest_ns_ = latest_ns;
  draft.contents.scopes += ended;
  events_.types.append(types.data(), type_out - types.data());
  events_.time_deltas.append(deltas.data(), delta_out - deltas.data());
  events_.integers.append(integers.data(), integer_out - integers.data());
  events_.reals.append(reals.data(), real_out - reals.data());
}

void ThreadTrack::HandOver(HostChunkBuilder& draft) {
  const bool exited = last_pass_ && pass_done() && queue_->exited();
  if (totals_) AppendWhatTotalsKeep(draft);
  if (!in_chunk_) {
    for (std::string* column : Columns()) column->shrink_to_fit();
    exchanges_.shrink_to_fit();
    if (depth_ == 0) return;
    RepeatOpenScopes(draft);
  }
  events_.tid = queue_->tid();
  events_.serial = queue_->serial();
  events_.name = name();
  events_.exited = exited;
  if (exited) {
    depth_ = 0;
    // A later thread may get its id.
    const AliasKey key = {AliasKey::kThread, queue_->tid(), 0};
    if (AliasOf(key) != 0) SetAlias(key, 0);
  }
  events_.exchanges = draft.Encode(exchanges_);
  draft.chunk.AddThread(events_);
  if (draft.keeps_history && !totals_) {
    draft.history.threads.push_back(
        {events_.tid, events_.types, events_.time_deltas});
  }
  // A busy thread keeps its columns' memory, to spare the page faults.
  for (std::string* column : Columns()) {
    const bool oversized = column->capacity() > 4 * column->size();
    column->clear();
    if (oversized) column->shrink_to_fit();
  }
  events_.exchanges = {};
  if (exchanges_.capacity() > 4 * exchanges_.size()) {
    exchanges_ = std::vector<format::CommEvent>();
  }
  exchanges_.clear();
  in_chunk_ = false;
}

}  // namespace gpuprof::recorder
