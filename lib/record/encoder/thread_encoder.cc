// Turns the slots of one thread's queue into the columns of a chunk, a
// self-contained block of the trace. For a summary it passes the events to
// ThreadTotals instead, which sums them.
#include "record/encoder/thread_encoder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/clock/ticks.h"

namespace gpuprof::recorder {
static_assert(static_cast<format::EventKind>(kCommEvent) ==
              format::EventKind::kCommEvent);

using format::CommEvent;
using format::Range;

namespace {

// Appends one event to the columns of `events`.
void AppendEvent(uint32_t type, int64_t delta_ns, SlotKind kind,
                 uint64_t payload, format::ThreadEvents& events) {
  format::AppendVarint(type, events.types);
  format::AppendVarint(delta_ns, events.time_deltas);
  if (kind == kScopeBeginInteger) {
    format::AppendVarint(format::ZigZag(static_cast<int64_t>(payload)),
                         events.integers);
  } else if (HasPayload(kind)) {
    format::AppendFixed(payload, events.reals);
  }
}

void SetInfo(const ThreadInfo& thread, format::ThreadEvents& events) {
  events.tid = thread.tid;
  events.serial = thread.serial;
  events.name = thread.name;
  events.exited = thread.exited;
  events.last_step_end_ns = thread.last_step_end_ns;
}

}  // namespace

void AddSummaryThread(const ThreadInfo& thread,
                      absl::Span<const KeptEvents::Event> events,
                      HostChunkBuilder& builder) {
  if (events.empty() && thread.last_step_end_ns == 0) return;
  format::ThreadEvents columns;
  std::vector<CommEvent> comm_events;
  int64_t previous_ns = 0;
  // `open_scopes` counts the scope begins at the very start of the events.
  bool leading = true;
  for (const auto& [event, comm_event] : events) {
    const SlotKind kind = KindOf(event.tag);
    leading = leading && BeginsScope(kind);
    if (leading) ++columns.open_scopes;
    AppendEvent(builder.TypeOf(event.tag),
                event.time_ns - std::exchange(previous_ns, event.time_ns), kind,
                event.payload, columns);
    if (kind == kCommEvent) comm_events.push_back(comm_event);
    if (kind == kStep) {
      format::AppendVarint(event.payload, columns.step_comm_ns);
    }
  }
  SetInfo(thread, columns);
  columns.comm_events = builder.Encode(comm_events);
  builder.chunk.AddThread(columns);
}

ThreadEncoder::ThreadEncoder(const SlowScopeCheck& check, bool totals_only)
    : check_(&check),
      totals_(totals_only ? std::make_unique<ThreadTotals>() : nullptr) {}

bool ThreadEncoder::Serialize(ByteArchive& archive) {
  std::vector<OpenScope> open(open_scopes().begin(), open_scopes().end());
  if (arguments_.size() > depth_) arguments_.resize(depth_);
  archive(info, ticks_high_, segment_, latest_ns_, open, moved_depths_,
          latest_range_, arguments_);
  if (archive.is_loading()) {
    depth_ = open.size();
    open_ = std::move(open);
  }
  return !totals_ || totals_->Serialize(archive, depth_);
}

std::array<std::string*, 6> ThreadEncoder::Columns() {
  return {
      &events_.types, &events_.time_deltas,        &events_.integers,
      &events_.reals, &events_.arguments.integers, &events_.arguments.reals};
}

size_t ThreadEncoder::ColumnBytes() {
  size_t bytes = comm_events_.size() * format::kTypicalCommEventBytes;
  for (const std::string* column : Columns()) bytes += column->size();
  return bytes;
}

void ThreadEncoder::Append(uint32_t type, int64_t time_ns, SlotKind kind,
                           uint64_t payload) {
  AppendEvent(type, time_ns - std::exchange(delta_base_ns_, time_ns), kind,
              payload, events_);
}

void ThreadEncoder::Append(const CommEvent& comm_event, int64_t time_ns,
                           HostChunkBuilder& builder) {
  Append(builder.TypeOf(TagOf(kCommEvent, 0)), time_ns, kCommEvent, 0);
  comm_events_.push_back(comm_event);
}

void ThreadEncoder::Append(ArgumentSlots arguments, HostChunkBuilder& builder) {
  Append(builder.TypeOf(arguments.front().tag), delta_base_ns_, kArguments, 0);
  builder.AddValues(arguments, events_.arguments);
}

void ThreadEncoder::RepeatOpenScopes(HostChunkBuilder& builder) {
  in_chunk_ = true;
  delta_base_ns_ = 0;
  events_.open_scopes = depth_;
  for (size_t i = 0; i < depth_; ++i) {
    const OpenScope& scope = open_[i];
    Append(builder.TypeOf(scope.tag), scope.time_ns, KindOf(scope.tag),
           scope.payload);
    if (!ArgumentsOf(i).empty()) Append(ArgumentsOf(i), builder);
  }
}

void ThreadEncoder::Encode(absl::Span<const Slot> slots,
                           const common::TickMap& ticks, RangeTable& ranges,
                           HostChunkBuilder& builder) {
  if (slots.empty()) return;
  if (!in_chunk_ && !totals_) RepeatOpenScopes(builder);
  const size_t before = ColumnBytes();
  while (!slots.empty()) {
    const SlotKind kind = KindOf(slots.front().tag);
    if (kind == kCommEvent) {
      TranslateCommEvent(slots, builder);
    } else if (kind == kArguments) {
      TranslateArguments(slots, ranges, builder);
    } else {
      TranslateOne(slots, ticks, ranges, builder);
    }
    // Some events, such as those of ranges, advance latest_ns_ but append
    // nothing to the columns.
    if (delta_base_ns_ == latest_ns_ && kind != kTicksHigh && !totals_) {
      TranslateBatch(slots, builder);
    }
  }
  builder.thread_bytes += ColumnBytes() - before;
}

int64_t ThreadEncoder::TimeOf(Slot slot, const common::TickMap& ticks) {
  const SlotKind kind = KindOf(slot.tag);
  uint32_t high = kind == kScopeEnd ? slot.tag : ticks_high_;
  // A kScopeAbandon stores only the low 26 bits of the timestamp's high half.
  // Advance `high` to the next value that has those bits.
  if (kind == kScopeAbandon) high += (NameOf(slot.tag) - high) & kNameMask;
  const uint64_t value = common::Ticks{slot.ticks_low, high}.value();
  if (!segment_.Contains(value)) segment_ = ticks.Find(value);
  // Cycle counter reads are not serializing, so they can be a few cycles out of
  // order.
  latest_ns_ = std::max(latest_ns_, segment_.ToNs(value));
  return latest_ns_;
}

void ThreadEncoder::MoveScope(size_t depth, int64_t range, RangeTable& ranges,
                              HostChunkBuilder& builder) {
  if (depth == 0 || depth > depth_) return;
  const OpenScope& scope = open_[depth - 1];
  ranges.Begin({.id = range,
                .begin_ns = scope.time_ns,
                .name = NameOf(scope.tag),
                .tid = info.tid,
                .flags = Range::kBeganAsScope},
               builder);
  ranges.SetArguments(range, ArgumentsOf(depth - 1));
  // Extend the chunk's time bounds back to the begin, so that the code that
  // reads the trace loads the range before the GPU work that was launched in
  // it.
  builder.NoteEventAt(scope.time_ns);
  moved_depths_.push_back(depth);
}

void ThreadEncoder::EndScope(SlotKind kind, int64_t time_ns,
                             HostChunkBuilder& builder) {
  if (std::erase(moved_depths_, depth_) != 0) kind = kScopeMoved;
  if (!totals_) {
    Append(kind == kScopeEnd ? format::HostChunk::kScopeEndType
                             : builder.TypeOf(TagOf(kind, 0)),
           time_ns, kScopeEnd, 0);
  }
  if (depth_ == 0) return;
  if (totals_) totals_->End(open_scopes(), time_ns, kind == kScopeEnd, builder);
  const OpenScope& scope = open_[--depth_];
  if (kind == kScopeMoved) return;
  if (kind == kScopeEnd) {
    const int64_t duration_ns = time_ns - scope.time_ns;
    builder.name_totals[NameOf(scope.tag)].Add(duration_ns, time_ns);
    if (totals_) {
      builder.AddWork(NameOf(scope.tag), duration_ns, ArgumentsOf(depth_));
    }
  }
  check_->OnEnd(NameOf(scope.tag), scope.time_ns, time_ns);
  ++builder.counts.scopes;
}

void ThreadEncoder::TranslateOne(absl::Span<const Slot>& slots,
                                 const common::TickMap& ticks,
                                 RangeTable& ranges,
                                 HostChunkBuilder& builder) {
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
  builder.NoteEventAt(time_ns);
  const auto range = static_cast<int64_t>(payload);
  if (kind == kRangeBegin) {
    ranges.Begin({range, time_ns, NameOf(slot.tag), info.tid}, builder);
    latest_range_ = range;
  } else if (kind == kRangeEnd && NameOf(slot.tag) != 0) {
    ranges.EndBeforeBegin(range, info.tid, time_ns);
  } else if (kind == kRangeEnd) {
    ranges.End(range, info.tid, time_ns, builder);
  } else if (kind == kRangeInteger || kind == kRangeReal) {
    ranges.SetNumber(latest_range_,
                     kind == kRangeReal ? Range::kHasReal : Range::kHasInteger,
                     static_cast<int64_t>(payload));
  } else if (kind == kScopeMoved) {
    MoveScope(NameOf(slot.tag), range, ranges, builder);
  } else if (kind == kScopeEnd || kind == kScopeAbandon) {
    EndScope(kind, time_ns, builder);
  } else if (kind < kTimestamp) {
    AddEvent({slot.tag, time_ns, payload}, builder);
  }
}

void ThreadEncoder::AddEvent(const TrackedEvent& event,
                             HostChunkBuilder& builder) {
  const SlotKind kind = KindOf(event.tag);
  if (!totals_) {
    Append(builder.TypeOf(event.tag), event.time_ns, kind, event.payload);
  } else if (!BeginsScope(kind)) {
    totals_->Keep(event);
    builder.thread_bytes += sizeof(event);
  }
  if (BeginsScope(kind)) {
    if (depth_ == open_.size()) open_.emplace_back();
    open_[depth_++] = event;
    if (totals_) totals_->Begin(open_scopes());
  } else {
    ++(kind == kCounter ? builder.counts.counters : builder.counts.marks);
  }
  if (kind == kStep) {
    ++events_.step_marks;
    // The entry after the open scopes still holds the scope that ended last.
    last_step_.OnMark(event.time_ns,
                      depth_ < open_.size() ? NameOf(open_[depth_].tag) : 0,
                      builder.name_totals);
    bytes_at_step_ = builder.earlier_bytes;
  }
}

void ThreadEncoder::TranslateCommEvent(absl::Span<const Slot>& slots,
                                       HostChunkBuilder& builder) {
  CommEvent comm_event = CommEventAfter(slots.data());
  slots.remove_prefix(1 + kCommEventSlots);
  if (comm_event.kind == CommEvent::Kind::kPolls) {
    // For polls, `bytes` holds a duration in ticks.
    comm_event.bytes = segment_.DurationNs(comm_event.bytes);
  }
  builder.NoteEventAt(latest_ns_);
  ++builder.counts.exchanges;
  if (totals_) {
    totals_->Add(comm_event, open_scopes(), latest_ns_, builder);
  } else {
    Append(comm_event, latest_ns_, builder);
  }
}

void ThreadEncoder::TranslateArguments(absl::Span<const Slot>& slots,
                                       RangeTable& ranges,
                                       HostChunkBuilder& builder) {
  const ArgumentSlots arguments = slots.first(LengthOf(slots.front()));
  slots.remove_prefix(arguments.size());
  const SlotKind owner = OwnerOf(arguments.front());
  if (owner == kRangeBegin) {
    return ranges.SetArguments(latest_range_, arguments);
  }
  if (owner == kScopeBegin && depth_ > 0) KeepArguments(depth_ - 1, arguments);
  if (!totals_) Append(arguments, builder);
}

void ThreadEncoder::EndLastStep(std::optional<int64_t> stop_ns,
                                HostChunkBuilder& builder) {
  // A reader holds all chunks from the step's end on in memory at once.
  constexpr uint64_t kMaxBytes = uint64_t{32} << 20;
  // A scope that began in the step and is still open shows that the step goes
  // on.
  if (depth_ > 0 && open_[depth_ - 1].time_ns > last_step_.begin_ns()) {
    stop_ns.reset();
  }
  const std::optional<int64_t> end_ns =
      last_step_.End(stop_ns, builder.name_totals);
  if (!end_ns || builder.earlier_bytes - bytes_at_step_ > kMaxBytes) return;
  info.last_step_end_ns = *end_ns;
  builder.NoteEventAt(*end_ns);
}

KeptEvents ThreadEncoder::FlushTo(HostChunkBuilder& builder) {
  if (totals_) {
    KeptEvents kept = totals_->TakeEvents();
    AddSummaryThread(info, kept.Sorted(OpenEvents()), builder);
    return kept;
  }
  if (!in_chunk_) {
    // The thread had no events for this chunk. Free its buffers, and list it
    // only if it has open scopes.
    for (std::string* column : Columns()) column->shrink_to_fit();
    comm_events_.shrink_to_fit();
    if (depth_ == 0 && info.last_step_end_ns == 0) return {};
    RepeatOpenScopes(builder);
  }
  SetInfo(info, events_);
  events_.comm_events = builder.Encode(comm_events_);
  builder.chunk.AddThread(events_);
  if (builder.keeps_history) {
    builder.history.threads.push_back(
        {events_.tid, events_.types, events_.time_deltas});
  }
  // Keep the columns' memory to avoid page faults, unless most of it was
  // unused.
  for (std::string* column : Columns()) {
    const bool oversized = column->capacity() > 4 * column->size();
    column->clear();
    if (oversized) column->shrink_to_fit();
  }
  events_.comm_events = {};
  events_.step_marks = 0;
  if (comm_events_.capacity() > 4 * comm_events_.size()) {
    comm_events_ = std::vector<CommEvent>();
  }
  comm_events_.clear();
  in_chunk_ = false;
  return {};
}

}  // namespace gpuprof::recorder
