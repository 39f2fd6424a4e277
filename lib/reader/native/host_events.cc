#include "reader/native/host_events.h"

#include <algorithm>
#include <functional>

#include "absl/algorithm/container.h"
#include "reader/native/column_cursor.h"
#include "reader/native/comm_event_tables.h"
#include "reader/native/event_kinds.h"

namespace gpuprof::reader::native {
namespace {

using Kind = ThreadEvent::Kind;

// Far deeper than the recorder goes.
constexpr size_t kMaxDepth = size_t{1} << 16;

using Patterns = std::shared_ptr<const std::vector<ThreadEvent>>;

ThreadEvent PatternOf(const proto::EventType& type, ColumnCursor& cursor) {
  ThreadEvent event;
  event.kind = KindStoredAs(type.kind());
  if (event.kind != Kind::kUnknown) event.name = cursor.Name(type.name());
  return event;
}

// The columns that only some of a thread's events take a value from.
struct Numbers {
  // Returns false if the event needs a number, and none is left.
  bool GiveTo(Kind kind, size_t place, PackedEvents& events) {
    events.scopes_only &=
        ThreadEvent::BeginsScope(kind) || ThreadEvent::EndsScope(kind);
    if (ThreadEvent::HasInteger(kind)) {
      if (integers_taken == thread.integers_size()) return false;
      events.numbers.emplace_back(place, thread.integers(integers_taken++));
    } else if (kind == Kind::kScopeBeginReal || kind == Kind::kCounter) {
      if (reals_taken == thread.reals_size()) return false;
      events.numbers.emplace_back(
          place, std::bit_cast<int64_t>(thread.reals(reals_taken++)));
    } else if (kind == Kind::kCommEvent) {
      if (std::cmp_equal(exchanges_taken, events.exchanges.size())) {
        return false;
      }
      events.numbers.emplace_back(place, exchanges_taken++);
    }
    return true;
  }

  const proto::Thread& thread;
  int integers_taken = 0;
  int reals_taken = 0;
  int exchanges_taken = 0;
};

// Returns how many scopes are left open, and puts the places of their begins
// into `open`, which has room for kMaxDepth and one.
absl::StatusOr<size_t> Pack(const proto::Thread& in, PackedEvents& out,
                            uint32_t* open) {
  const absl::Span<const ThreadEvent> patterns = *out.patterns;
  const uint64_t* delta = in.time_delta().data();
  uint32_t* const types = out.types.get();
  int64_t* const times = out.times.get();
  Numbers numbers = {in};
  uint64_t time = 0;
  size_t place = 0;
  size_t depth = 0;
  out.scopes_only = true;
  for (const uint32_t type : in.type()) {
    if (*delta > kMaxTimeNs - time || type >= patterns.size()) {
      return Contradiction();
    }
    time += *delta++;
    const Kind kind = patterns[type].kind;
    if (kind != Kind::kScopeBegin && kind != Kind::kScopeEnd) [[unlikely]] {
      if (kind == Kind::kUnknown) continue;
      if (!numbers.GiveTo(kind, place, out)) return Contradiction();
    }
    if (kind <= Kind::kScopeBeginReal) {
      open[depth] = place;
      if (++depth > kMaxDepth) {
        return absl::DataLossError(
            "its scopes nest deeper than the limit of 65,536");
      }
    } else if (ThreadEvent::EndsScope(kind) && depth-- == 0) {
      return Contradiction();
    }
    types[place] = type;
    times[place++] = static_cast<int64_t>(time);
  }
  out.size = place;
  return depth;
}

absl::StatusOr<ThreadPiece> DecodeThread(const proto::Thread& in,
                                         const Patterns& patterns,
                                         ColumnCursor& cursor) {
  if (in.type_size() != in.time_delta_size()) return Contradiction();
  const auto size = static_cast<size_t>(in.type_size());
  ThreadPiece out = {
      in.tid(), in.serial(), in.name(), in.exited(), {patterns, size}};
  out.events.exchanges = DecodeExchanges(in.exchanges(), cursor);
  const std::unique_ptr<uint32_t[]> open(
      new uint32_t[std::min(size, kMaxDepth) + 1]);
  const absl::StatusOr<size_t> depth = Pack(in, out.events, open.get());
  if (!depth.ok()) return depth.status();
  out.open_after.resize(*depth);
  for (size_t level = 0; level < *depth; ++level) {
    out.events.Unpack(open[level], {&out.open_after[level], 1});
  }
  out.open_before.resize(std::min<size_t>(in.open_scopes(), out.events.size));
  out.events.Unpack(0, absl::MakeSpan(out.open_before));
  if (!absl::c_all_of(out.open_before,
                      std::mem_fn(&ThreadEvent::begins_scope))) {
    return Contradiction();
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
    if (!in.flags().empty()) {
      range.flags = cursor.Get(in.flags());
      range.number = cursor.Get(in.number());
    }
    range.of_openmp = cursor.IsOfOpenMp(cursor.Get(in.name()));
    ranges.push_back(range);
  }
  return ranges;
}

}  // namespace

absl::StatusOr<HostEvents> DecodeHostEvents(const proto::Chunk& chunk,
                                            NameTable& names) {
  ColumnCursor cursor(chunk, names);
  const auto is = [&](const char* name, proto::Source::State state) {
    return absl::c_any_of(chunk.sources(), [&](const proto::Source& source) {
      return source.name() == name && source.state() == state;
    });
  };
  // Without the calls, no GPU work can be attributed to a scope.
  const bool gpu_recorded =
      is(format::kOpenClSource, proto::Source::RECORDING) ||
      (is(format::kCuptiSource, proto::Source::RECORDING) &&
       !is(format::kCudaCallSource, proto::Source::OFF));
  const auto patterns = std::make_shared<std::vector<ThreadEvent>>();
  for (const proto::EventType& type : chunk.host().types()) {
    patterns->emplace_back(PatternOf(type, cursor)).gpu_recorded = gpu_recorded;
  }
  HostEvents host;
  for (const proto::Thread& thread : chunk.host().threads()) {
    absl::StatusOr<ThreadPiece> piece = DecodeThread(thread, patterns, cursor);
    if (!piece.ok()) return piece.status();
    host.threads.push_back(*std::move(piece));
  }
  host.ranges = DecodeRanges(chunk.host().ranges(), cursor);
  for (format::Range& range : host.ranges) range.gpu_recorded = gpu_recorded;
  host.totals = DecodeTotals(chunk.host().totals(), cursor);
  if (!cursor.ok()) return Contradiction();
  return host;
}

}  // namespace gpuprof::reader::native
