#include "reader/native/host_events.h"

#include "absl/algorithm/container.h"
#include "reader/native/column_cursor.h"

namespace gpuprof::reader::native {
namespace {

using Kind = ThreadEvent::Kind;

// Far deeper than the recorder goes.
constexpr size_t kMaxDepth = size_t{1} << 16;

// An event without its time and value; nothing for a later version's kinds.
using Pattern = std::optional<ThreadEvent>;

Pattern PatternOf(const proto::EventType& type, ColumnCursor& cursor) {
  constexpr Kind kKinds[] = {
      Kind::kScopeEnd,       Kind::kScopeBegin,    Kind::kScopeBeginInteger,
      Kind::kScopeBeginReal, Kind::kScopeLeftOpen, Kind::kCounter,
      Kind::kMark,           Kind::kStep};
  const auto index = static_cast<size_t>(type.kind());
  if (index >= std::size(kKinds)) return std::nullopt;
  ThreadEvent event;
  event.kind = kKinds[index];
  event.name = cursor.Name(type.name());
  return event;
}

// Returns false if the event does not fit the scopes that are open.
bool Nest(const ThreadEvent& event, std::vector<ThreadEvent>& open) {
  if (event.begins_scope()) {
    open.push_back(event);
  } else if (event.kind <= Kind::kScopeLeftOpen) {
    if (open.empty()) return false;
    open.pop_back();
  }
  return true;
}

// The columns that only some of a thread's events take a value from.
struct Numbers {
  // Returns false if the event needs a number, and none is left.
  bool GiveTo(ThreadEvent& event) {
    if (event.kind == Kind::kScopeBeginInteger) {
      if (integers_taken == thread.integers_size()) return false;
      event.integer = thread.integers(integers_taken++);
    } else if (event.kind == Kind::kScopeBeginReal ||
               event.kind == Kind::kCounter) {
      if (reals_taken == thread.reals_size()) return false;
      event.real = thread.reals(reals_taken++);
    }
    return true;
  }

  const proto::Thread& thread;
  int integers_taken = 0;
  int reals_taken = 0;
};

absl::StatusOr<ThreadPiece> DecodeThread(const proto::Thread& in,
                                         const std::vector<Pattern>& patterns) {
  ThreadPiece out = {in.tid(), in.serial(), in.name(), in.exited()};
  if (in.type_size() != in.time_delta_size()) return Contradiction();
  out.events.reserve(in.type_size());
  uint64_t time = 0;
  Numbers numbers = {in};
  for (int i = 0; i < in.type_size(); ++i) {
    if (in.time_delta(i) > kMaxTimeNs - time || in.type(i) >= patterns.size()) {
      return Contradiction();
    }
    time += in.time_delta(i);
    const Pattern& pattern = patterns[in.type(i)];
    if (!pattern) continue;
    ThreadEvent event = *pattern;
    event.time_ns = static_cast<int64_t>(time);
    if (!numbers.GiveTo(event) || !Nest(event, out.open_after)) {
      return Contradiction();
    }
    if (out.open_after.size() > kMaxDepth) {
      return absl::DataLossError(
          "its scopes nest deeper than the limit of 65,536");
    }
    if (std::cmp_greater_equal(i, in.open_scopes())) {
      out.events.push_back(event);
    } else if (event.begins_scope()) {
      out.open_before.push_back(event);
    } else {
      return Contradiction();
    }
  }
  return out;
}

std::vector<format::Range> DecodeRanges(const proto::Ranges& in,
                                        ColumnCursor& cursor) {
  std::vector<format::Range> ranges;
  format::Range range;
  for (cursor.BeginTable(); cursor.Next(in.id_delta());) {
    range = {cursor.Advance(range.id, cursor.Get(in.id_delta())),
             cursor.Advance(range.begin_ns, cursor.Get(in.begin_delta())),
             cursor.Name(cursor.Get(in.name())),
             cursor.Get(in.tid()),
             cursor.Get(in.end_tid()),
             cursor.Advance(0, cursor.Get(in.duration()))};
    ranges.push_back(range);
  }
  return ranges;
}

}  // namespace

absl::StatusOr<HostEvents> DecodeHostEvents(const proto::Chunk& chunk,
                                            NameTable& names) {
  ColumnCursor cursor(chunk, names);
  const bool gpu_recorded =
      absl::c_any_of(chunk.sources(), [](const proto::Source& source) {
        return source.name() == format::kCuptiSource &&
               source.state() == proto::Source::RECORDING;
      });
  std::vector<Pattern> patterns;
  for (const proto::EventType& type : chunk.host().types()) {
    Pattern& pattern = patterns.emplace_back(PatternOf(type, cursor));
    if (pattern) pattern->gpu_recorded = gpu_recorded;
  }
  HostEvents host;
  for (const proto::Thread& thread : chunk.host().threads()) {
    absl::StatusOr<ThreadPiece> piece = DecodeThread(thread, patterns);
    if (!piece.ok()) return piece.status();
    host.threads.push_back(*std::move(piece));
  }
  host.ranges = DecodeRanges(chunk.host().ranges(), cursor);
  for (format::Range& range : host.ranges) range.gpu_recorded = gpu_recorded;
  if (!cursor.ok()) return Contradiction();
  return host;
}

}  // namespace gpuprof::reader::native
