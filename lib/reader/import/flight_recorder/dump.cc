// Imports a dump of PyTorch's flight recorder, which lists one rank's latest
// operations of torch.distributed. This file loads the pickle or JSON document,
// and turns the operations that operations.h finds in it into the events of one
// thread.
#include "reader/import/flight_recorder/dump.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/import/flight_recorder/operations.h"
#include "reader/import/pickle/pickle.h"
#include "reader/io/decompressing_input.h"

namespace gpuprof::reader::flight_recorder {
namespace {

// 2,000 entries with stacks, PyTorch's default, take a few megabytes.
constexpr size_t kMaxDumpBytes = size_t{256} << 20;
// A dump's containers nest five deep. Deeper ones in JSON are skipped.
constexpr int kMaxJsonDepth = 8;
// The thread ids in a dump are not the operating system's, so all events are
// put on one thread with this id.
constexpr uint32_t kThread = 1;

// NOLINTNEXTLINE(misc-no-recursion): `depth` is limited.
Values::Id ReadJsonValue(chrome::JsonScanner& json, Values& values, int depth) {
  const char first = json.Peek();
  if (depth > kMaxJsonDepth || values.is_full()) {
    json.Skip();
    return Values::kNone;
  }
  if (first != '{' && first != '[') {
    const absl::string_view text = json.ReadView();
    if (first == 't' || first == 'f') {
      return values.Add(int64_t{first == 't' ? 1 : 0});
    }
    return first == 'n' ? Values::kNone : values.Add(std::string(text));
  }
  Values::Container container = {.is_dict = first == '{'};
  const auto read_item = [&] {  // NOLINT(misc-no-recursion)
    container.items.push_back(ReadJsonValue(json, values, depth + 1));
  };
  if (container.is_dict) {
    json.ReadObject([&](absl::string_view key) {  // NOLINT(misc-no-recursion)
      if (values.is_full()) return json.Skip();
      container.items.push_back(values.Add(std::string(key)));
      read_item();
    });
  } else {
    json.ReadArray(read_item);
  }
  return values.Add(std::move(container));
}

absl::StatusOr<Values> ReadDocument(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadWholeFile(path, kMaxDumpBytes);
  if (!bytes.ok()) return bytes.status();
  if (pickle::MayBePickle(*bytes)) return pickle::ReadPickle(*bytes);
  chrome::JsonScanner json(WithoutByteOrderMark(*bytes));
  Values values;
  values.root = ReadJsonValue(json, values, 0);
  // Reject a truncated dump. The newest entries matter most, and they come
  // last.
  if (!json.ok()) return json.status();
  if (values.is_full()) {
    return absl::ResourceExhaustedError("the dump has too many values");
  }
  return values;
}

// Returns the last number in the file's name, as in "nccl_trace_rank_12.json".
std::optional<uint32_t> RankOfFile(absl::string_view path) {
  constexpr char kDigits[] = "0123456789";
  absl::string_view name = path.substr(path.rfind('/') + 1);
  name = name.substr(0, name.find_last_of(kDigits) + 1);
  name.remove_prefix(name.find_last_not_of(kDigits) + 1);
  uint32_t rank = 0;
  if (!absl::SimpleAtoi(name, &rank) || rank >= 1 << 24) return std::nullopt;
  return rank;
}

// Converts the operations to thread events, which hold pointers into
// `operations`. All times lie within `span`.
std::vector<ThreadEvent> EventsOf(const RankOperations& operations,
                                  const format::Span& span) {
  using Kind = ThreadEvent::Kind;
  std::vector<ThreadEvent> events;
  const auto add = [&](Kind kind, int64_t time_ns, NameId name = 0) {
    events.push_back({.time_ns = time_ns, .name = name, .kind = kind});
  };
  const auto add_comm_event = [&](const format::CommEvent& event,
                                  int64_t time_ns) {
    add(Kind::kCommEvent, time_ns);
    events.back().comm_event = &event;
  };
  for (const format::CommEvent& event : operations.reached) {
    add_comm_event(event, span.start_ns);
  }
  int64_t now_ns = span.start_ns;
  for (const Operation& operation : operations.finished) {
    now_ns = operation.time_ns;
    add(Kind::kScopeBegin, now_ns, operation.name);
    add_comm_event(operation.event, now_ns);
    add(Kind::kScopeEnd, now_ns);
  }
  if (!operations.current) return events;
  // The unfinished operation must be the last event, so that its scope stays
  // open. Its time is moved forward if later operations of another process
  // group have finished.
  now_ns = std::max(now_ns, operations.current->time_ns);
  const bool has_caller = operations.caller != format::kNoId;
  if (has_caller) add(Kind::kScopeBegin, now_ns, operations.caller);
  add(Kind::kScopeBegin, now_ns, operations.current->name);
  add_comm_event(operations.current->event, now_ns);
  add(Kind::kScopeLeftOpen, now_ns);
  if (has_caller) add(Kind::kScopeLeftOpen, now_ns);
  return events;
}

// The time from the first operation to the last.
format::Span SpanOf(const RankOperations& operations) {
  std::vector<int64_t> times;
  if (operations.current) times.push_back(operations.current->time_ns);
  if (!operations.finished.empty()) {
    times.push_back(operations.finished.front().time_ns);
    times.push_back(operations.finished.back().time_ns);
  }
  if (times.empty()) return {};
  const auto [first_ns, last_ns] = std::ranges::minmax(times);
  return {first_ns, last_ns - first_ns};
}

}  // namespace

bool MayBeDump(const std::string& /*path*/, absl::string_view start) {
  if (pickle::MayBePickle(start)) {
    return absl::StrContains(start, "pg_config") ||
           absl::StrContains(start, "profiling_name");
  }
  return absl::StartsWith(absl::StripLeadingAsciiWhitespace(start), "{") &&
         (absl::StrContains(start, "\"profiling_name\"") ||
          absl::StrContains(start, "\"pg_status\"")) &&
         !absl::StrContains(start, "\"traceEvents\"");
}

ProcessSources Open(const OpenContext& context) {
  const absl::StatusOr<Values> dump = ReadDocument(context.path);
  if (!dump.ok()) return dump.status();
  const std::optional<uint32_t> rank = RankOfFile(context.path);
  if (!rank) {
    return absl::InvalidArgumentError(
        "the name of a flight-recorder dump must end in its rank, as in "
        "trace_0");
  }
  auto operations = std::make_shared<const RankOperations>(
      ReadOperations(*dump, *rank, context.names));
  const format::Span span = SpanOf(*operations);
  const ProcessSummary summary = {
      .process = {.rank = rank,
                  .world_size = operations->world_size,
                  .start_ns = span.start_ns,
                  .communicates = true},
      .file = context.path,
      .finished = true,
      .windows = 1,
      .recorded_ns = span.duration_ns,
      .intervals = {span},
      .counts_drops = false,
      .snapshot_reason = "PyTorch dumped its flight recorder"};
  const auto read = [operations, span, summary](const VisitorList& visitors) {
    visitors.DispatchEvents(kThread, EventsOf(*operations, span));
    return ProcessSummary(summary);
  };
  return std::vector<ProcessSource>{{summary.process, {}, read}};
}

}  // namespace gpuprof::reader::flight_recorder
