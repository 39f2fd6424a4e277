// Decodes and validates a host chunk, a block of a .gpuprof file with the
// events of the CPU threads. A stored event is a time delta and an index into
// the chunk's list of event types. Each thread's events are decoded into a
// PackedEvents. A thread's events start by repeating the begins of the scopes
// that were already open. The chunk also has ranges (intervals that need not
// nest), "exchanges" (messages and collectives) and, in a summary, "totals"
// (sums that replace the events).
#include "reader/native/host_events.h"

#include <algorithm>
#include <functional>

#include "absl/algorithm/container.h"
#include "reader/native/argument_decoder.h"
#include "reader/native/column_cursor.h"
#include "reader/native/comm_event_tables.h"
#include "reader/native/event_kinds.h"

namespace gpuprof::reader::native {
namespace {

using Kind = ThreadEvent::Kind;

// The limit on the nesting of scopes, far above what the recorder writes.
constexpr size_t kMaxDepth = size_t{1} << 16;

// For each event type of the chunk, the event without its time and payload.
using Prototypes = std::shared_ptr<const std::vector<ThreadEvent>>;

// Returns the kind and name that all events of this type share. For a type that
// holds arguments, the kind is kUnknown and `integer` is the signature + 1.
ThreadEvent DecodeEventType(const proto::EventType& type,
                            ColumnCursor& cursor) {
  ThreadEvent event;
  event.kind = FromStoredKind(type.kind());
  if (event.kind != Kind::kUnknown) {
    event.name = cursor.Name(type.name());
  } else if (type.kind() == proto::EventType::ARGUMENTS) {
    event.integer = int64_t{type.signature()} + 1;
  }
  return event;
}

// Reads a thread's sparse columns (integers, reals and communication events),
// which have a value only for the events that carry one.
struct PayloadReader {
  // Consumes the payload of the event at `index`, if its kind has one, and
  // updates `events.scopes_only`. Returns false if the column for that payload
  // has no value left.
  bool Read(Kind kind, size_t index, PackedEvents& events) {
    events.scopes_only &=
        ThreadEvent::BeginsScope(kind) || ThreadEvent::EndsScope(kind);
    if (ThreadEvent::HasInteger(kind)) {
      if (next_integer == thread.integers_size()) return false;
      events.payloads.emplace_back(index, thread.integers(next_integer++));
    } else if (kind == Kind::kScopeBeginReal || kind == Kind::kCounter) {
      if (next_real == thread.reals_size()) return false;
      events.payloads.emplace_back(
          index, std::bit_cast<int64_t>(thread.reals(next_real++)));
    } else if (kind == Kind::kCommEvent) {
      if (std::cmp_equal(next_comm, events.comm_events.size())) return false;
      events.payloads.emplace_back(index, next_comm++);
    } else if (kind == Kind::kStep && next_step < thread.step_comm_ns_size()) {
      events.payloads.emplace_back(index,
                                   ClampTime(thread.step_comm_ns(next_step++)));
    }
    return true;
  }

  // Consumes the arguments of the event before `index`. Returns false if they
  // are invalid.
  bool ReadArguments(uint32_t signature, size_t index, PackedEvents& events) {
    if (index == 0 || (!events.payloads.empty() &&
                       events.payloads.back().first == index - 1)) {
      return false;
    }
    const Kind kind = (*events.prototypes)[events.types[index - 1]].kind;
    if (kind != Kind::kScopeBegin && kind != Kind::kMark) return false;
    if (arguments == nullptr) {
      events.arguments = arguments = std::make_shared<format::Arguments>();
    }
    const size_t first = arguments->size();
    if (!decoder.Decode(signature, argument_values, *arguments)) return false;
    events.payloads.emplace_back(index - 1,
                                 first << 8 | (arguments->size() - first));
    return true;
  }

  const proto::Thread& thread;
  ArgumentDecoder& decoder;
  ArgumentDecoder::Values argument_values = ArgumentDecoder::Values::Of(thread);
  std::shared_ptr<format::Arguments> arguments = nullptr;
  int next_integer = 0;
  int next_real = 0;
  int next_comm = 0;
  int next_step = 0;
};

// Validates the thread's events and fills `out`. Returns the number of scopes
// still open at the end, and stores the indices of their begin events in
// `open`, which needs room for min(number of events, kMaxDepth) + 1 entries.
absl::StatusOr<size_t> PackEvents(const proto::Thread& in,
                                  ArgumentDecoder& arguments, PackedEvents& out,
                                  uint32_t* open) {
  const absl::Span<const ThreadEvent> prototypes = *out.prototypes;
  const uint64_t* delta = in.time_delta().data();
  uint32_t* const types = out.types.get();
  int64_t* const times = out.times.get();
  PayloadReader payloads = {in, arguments};
  uint64_t time = 0;
  size_t index = 0;
  size_t depth = 0;
  out.scopes_only = true;
  for (const uint32_t type : in.type()) {
    if (*delta > kMaxTimeNs - time || type >= prototypes.size()) {
      return InvalidChunk();
    }
    time += *delta++;
    const Kind kind = prototypes[type].kind;
    if (kind != Kind::kScopeBegin && kind != Kind::kScopeEnd) [[unlikely]] {
      if (kind == Kind::kUnknown) {
        const int64_t signature = prototypes[type].integer - 1;
        if (signature >= 0 && !payloads.ReadArguments(signature, index, out)) {
          return InvalidChunk();
        }
        continue;
      }
      if (!payloads.Read(kind, index, out)) return InvalidChunk();
    }
    // The three kinds that begin a scope come first in the enum.
    if (kind <= Kind::kScopeBeginReal) {
      open[depth] = index;
      if (++depth > kMaxDepth) {
        return absl::DataLossError(
            "a chunk's scopes nest deeper than the limit of 65,536");
      }
    } else if (ThreadEvent::EndsScope(kind) && depth-- == 0) {
      return InvalidChunk();
    }
    types[index] = type;
    times[index++] = static_cast<int64_t>(time);
  }
  out.size = index;
  return depth;
}

absl::StatusOr<ThreadSegment> DecodeThread(const proto::Thread& in,
                                           const Prototypes& prototypes,
                                           ArgumentDecoder& arguments,
                                           ColumnCursor& cursor) {
  if (in.type_size() != in.time_delta_size()) return InvalidChunk();
  const auto size = static_cast<size_t>(in.type_size());
  ThreadSegment out = {
      in.tid(), in.serial(), in.name(), in.exited(), {prototypes, size}};
  out.events.comm_events = DecodeCommEvents(in.exchanges(), cursor);
  const std::unique_ptr<uint32_t[]> open(
      new uint32_t[std::min(size, kMaxDepth) + 1]);
  const absl::StatusOr<size_t> depth =
      PackEvents(in, arguments, out.events, open.get());
  if (!depth.ok()) return depth.status();
  out.last_step_end_ns = cursor.CheckedAdd(0, in.last_step_end_ns());
  out.open_after.resize(*depth);
  for (size_t level = 0; level < *depth; ++level) {
    out.events.Unpack(open[level], {&out.open_after[level], 1});
  }
  out.open_before.resize(std::min<size_t>(in.open_scopes(), out.events.size));
  out.events.Unpack(0, absl::MakeSpan(out.open_before));
  if (!absl::c_all_of(out.open_before,
                      std::mem_fn(&ThreadEvent::begins_scope))) {
    return InvalidChunk();
  }
  return out;
}

std::vector<format::Range> DecodeRanges(const proto::Ranges& in,
                                        ArgumentDecoder& decoder,
                                        ColumnCursor& cursor) {
  std::vector<format::Range> ranges;
  format::Range range;
  auto values = ArgumentDecoder::Values::Of(in);
  for (cursor.BeginTable(); cursor.Next(in.id_delta());) {
    range = {cursor.CheckedAdd(range.id, cursor.Get(in.id_delta())),
             cursor.CheckedAdd(range.begin_ns, cursor.Get(in.begin_delta())),
             cursor.Name(cursor.Get(in.name())),
             cursor.Get(in.tid()),
             cursor.Get(in.end_tid()),
             cursor.CheckedAdd(0, cursor.Get(in.duration()))};
    if (!in.flags().empty()) {
      range.flags = cursor.Get(in.flags());
      range.number = cursor.Get(in.number());
    }
    range.is_openmp = cursor.IsOpenMp(cursor.Get(in.name()));
    if (const uint32_t signature = cursor.GetOrZero(in.signature_plus_one())) {
      auto arguments = std::make_shared<format::Arguments>();
      decoder.Decode(signature - 1, values, *arguments);
      range.arguments = std::move(arguments);
    }
    ranges.push_back(range);
  }
  return ranges;
}

}  // namespace

absl::StatusOr<HostEvents> DecodeHostEvents(const proto::Chunk& chunk,
                                            NameTable& names) {
  ColumnCursor cursor(chunk, names);
  // Whether the chunk says that the source of records `name`, such as CUPTI,
  // was in `state`.
  const auto has_source = [&](const char* name, proto::Source::State state) {
    return absl::c_any_of(chunk.sources(), [&](const proto::Source& source) {
      return source.name() == name && source.state() == state;
    });
  };
  // GPU work can be attributed to scopes only if the API calls that launched it
  // were recorded too.
  const bool gpu_recorded =
      has_source(format::kOpenClSource, proto::Source::RECORDING) ||
      (has_source(format::kCuptiSource, proto::Source::RECORDING) &&
       !has_source(format::kCudaCallSource, proto::Source::OFF));
  const auto prototypes = std::make_shared<std::vector<ThreadEvent>>();
  for (const proto::EventType& type : chunk.host().types()) {
    prototypes->emplace_back(DecodeEventType(type, cursor)).gpu_recorded =
        gpu_recorded;
  }
  for (const proto::Location& location : chunk.locations()) {
    const NameId name = cursor.Name(location.name());
    const NameId file = cursor.Name(location.file());
    if (cursor.ok()) names.AddSource(name, file, location.line());
  }
  ArgumentDecoder arguments(chunk, cursor);
  HostEvents host;
  for (const proto::Thread& thread : chunk.host().threads()) {
    absl::StatusOr<ThreadSegment> segment =
        DecodeThread(thread, prototypes, arguments, cursor);
    if (!segment.ok()) return segment.status();
    host.threads.push_back(*std::move(segment));
  }
  host.ranges = DecodeRanges(chunk.host().ranges(), arguments, cursor);
  for (format::Range& range : host.ranges) range.gpu_recorded = gpu_recorded;
  host.omits_open_ranges = chunk.host().omits_open_ranges();
  host.totals = DecodeTotals(chunk.host().totals(), cursor);
  if (!cursor.ok()) return InvalidChunk();
  return host;
}

}  // namespace gpuprof::reader::native
