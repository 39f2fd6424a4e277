// Re-encodes a process's per-thread events (scopes, ranges, marks and counters)
// for the export to gpuprof's native format. Events collect in a chunk, a
// self-contained block of the trace, which is written when it is full. Each
// chunk repeats the scopes and ranges that are still open.
#include "output/export/native_host.h"

#include <algorithm>
#include <bit>

#include "absl/algorithm/container.h"
#include "reader/native/event_kinds.h"
#include "trace.pb.h"

namespace gpuprof::output {
namespace {

using reader::RangeChange;
using reader::ThreadEvent;

constexpr size_t kTypicalEventBytes = 4;

}  // namespace

void HostWriter::SetThreadName(uint32_t tid, absl::string_view name) {
  const auto [thread, added] = threads_.try_emplace(tid);
  if (!added && thread->second.name == name) return;
  thread->second.name = std::string(name);
  PartOf(tid);  // The chunk must list the thread, even without events.
  event_count_ += name.size();
  FlushIfFull();
}

HostWriter::ThreadPart& HostWriter::PartOf(uint32_t tid) {
  const auto [entry, added] = parts_.try_emplace(tid);
  ThreadPart& part = entry->second;
  if (!added) return part;
  const std::vector<OpenScope>& open = threads_[tid].open;
  part.columns.open_scopes = open.size();
  for (const OpenScope& scope : open) Append(part, scope.begin);
  return part;
}

void HostWriter::Append(ThreadPart& part, const ThreadEvent& event) {
  const bool has_name = event.begins_scope() ||
                        event.kind == ThreadEvent::Kind::kCounter ||
                        event.kind == ThreadEvent::Kind::kMark;
  const format::NameId name =
      has_name ? name_map_.Map(event.name, chunk_.names()) : 0;
  const auto [type, added] =
      types_.try_emplace({reader::native::ToStoredKind(event.kind), name});
  if (added) type->second = chunk_.AddType(type->first.first, name);
  format::ThreadEvents& columns = part.columns;
  format::AppendVarint(type->second, columns.types);
  const int64_t time_ns = std::max(event.time_ns, part.last_ns);
  format::AppendVarint(time_ns - std::exchange(part.last_ns, time_ns),
                       columns.time_deltas);
  if (ThreadEvent::HasInteger(event.kind)) {
    format::AppendVarint(format::ZigZag(event.integer), columns.integers);
  } else if (event.kind == ThreadEvent::Kind::kScopeBeginReal ||
             event.kind == ThreadEvent::Kind::kCounter) {
    format::AppendFixed(std::bit_cast<uint64_t>(event.real), columns.reals);
  } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
    part.comm_events.push_back(*event.comm_event);
  } else if (event.kind == ThreadEvent::Kind::kStep) {
    format::AppendVarint(event.integer, columns.step_comm_ns);
    ++columns.step_marks;
  } else if (event.argument_count != 0) {
    const uint32_t signature = Append(event.arguments(), columns.arguments);
    const auto [entry, is_new] = types_of_signatures_.try_emplace(signature);
    if (is_new) entry->second = chunk_.AddArgumentsType(signature);
    format::AppendVarint(entry->second, columns.types);
    format::AppendVarint(0, columns.time_deltas);
  }
}

uint32_t HostWriter::Append(absl::Span<const format::Argument> arguments,
                            format::ArgumentColumns& columns) {
  const auto add_integer = [&](int64_t value) {
    format::AppendVarint(format::ZigZag(value), columns.integers);
    ++event_count_;
  };
  Signature signature;
  for (const format::Argument& argument : arguments) {
    signature.emplace_back(
        name_map_.Map(argument.key, chunk_.names()),
        static_cast<format::ArgumentType>(argument.value.index()));
    format::VisitValue(argument.value, [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, int64_t>) {
        add_integer(value);
      } else if constexpr (std::is_same_v<T, double>) {
        format::AppendFixed(std::bit_cast<uint64_t>(value), columns.reals);
        event_count_ += 2;
      } else if constexpr (std::is_same_v<T, std::string>) {
        add_integer(chunk_.names().Intern(value).index());
      } else {
        add_integer(std::ssize(value));
        absl::c_for_each(value, add_integer);
      }
    });
  }
  const auto [entry, added] = signatures_.try_emplace(signature);
  if (added) entry->second = chunk_.AddSignature(signature);
  return entry->second;
}

void HostWriter::Append(const format::Range& range) {
  const format::NameId name =
      name_map_.Map(range.name, chunk_.names(), range.is_openmp);
  chunk_.AddRange(range, name,
                  range.arguments == nullptr
                      ? format::kNoId
                      : Append(*range.arguments, chunk_.range_arguments()));
}

void HostWriter::CountEvent(int64_t time_ns) {
  first_ns_ = std::min(first_ns_, time_ns);
  last_ns_ = std::max(last_ns_, time_ns);
  out_.ObserveTime(time_ns);
  ++event_count_;
}

void HostWriter::SetGpuRecorded(bool recorded) {
  if (recorded != gpu_recorded_ && first_ns_ != format::Bounds::kNone) Flush();
  gpu_recorded_ = recorded;
}

void HostWriter::Add(uint32_t tid, ThreadEvent event) {
  if (event.begins_scope()) SetGpuRecorded(event.gpu_recorded);
  ThreadPart& part = PartOf(tid);
  // Times are stored as unsigned deltas, so they must not decrease.
  event.time_ns = std::max(out_.ToExportTime(event.time_ns), part.last_ns);
  // A kGap event marks a period in which the thread's events are missing. Its
  // `integer` is a time too: the start of that period.
  if (event.kind == ThreadEvent::Kind::kGap) {
    event.integer = out_.ToExportTime(event.integer);
  }
  Append(part, event);
  CountEvent(event.time_ns);
  if (event.begins_scope()) {
    OpenScope& scope = threads_[tid].open.emplace_back(
        OpenScope{event, {event.arguments().begin(), event.arguments().end()}});
    if (event.argument_count != 0) {
      scope.begin.first_argument = scope.arguments.data();
    }
  } else if (event.ends_scope()) {
    threads_[tid].open.pop_back();
  }
  FlushIfFull();
}

// A range stays in ranges_ from its begin to its end. Meanwhile Flush lists it
// as open in each chunk.
void HostWriter::Add(format::Range range, RangeChange change) {
  range.begin_ns = out_.ToExportTime(range.begin_ns);
  if (change == RangeChange::kBegin) {
    SetGpuRecorded(range.gpu_recorded);
    CountEvent(range.begin_ns);
    range.end_tid = 0;
    range.duration_ns = 0;
    ranges_[range.id] = {range};
    return;
  }
  CountEvent(range.begin_ns + range.duration_ns);
  const auto open = ranges_.find(range.id);
  if (open == ranges_.end()) return;
  if (change == RangeChange::kLeftOpen) {
    open->second.is_left_open = true;
    return;
  }
  if (change == RangeChange::kEnd) {
    // An end_tid of zero would mean that the range is still open.
    range.end_tid = std::max(range.end_tid, 1U);
    Append(range);
  } else if (!open->second.is_written) {
    // The end was lost. The format expresses that as a range that one chunk
    // lists as open and the next does not list, so some chunk must list it
    // first.
    Flush();
  }
  ranges_.erase(range.id);
  FlushIfFull();
}

void HostWriter::AddOpenMp(format::Range range, RangeChange change) {
  range.begin_ns = out_.ToExportTime(range.begin_ns);
  if (change == RangeChange::kEnd) Append(range);
  if (change == RangeChange::kLeftOpen) {
    ranges_[range.id] = {.range = range, .is_left_open = true};
  }
  FlushIfFull();
}

void HostWriter::AddBreak() {
  // Closing the window (the current period of recording) makes the reader
  // report all open ranges and scopes as left open. The export must read like
  // the input, so close the window only if the input reported some range as
  // left open (kLeftOpen), and no scope continues after the pause.
  const auto is_left_open = [](const auto& entry) {
    return entry.second.is_left_open;
  };
  const bool closes_window = absl::c_any_of(ranges_, is_left_open) &&
                             absl::c_all_of(threads_, [](const auto& entry) {
                               return entry.second.open.empty();
                             });
  Flush(closes_window);
  if (closes_window) std::erase_if(ranges_, is_left_open);
  out_.BeginWindow(last_ns_);
}

void HostWriter::Finish(absl::string_view original) {
  // Only now are all of a name's places in the source code known.
  for (const format::NameId name : names_.NamesWithSources()) {
    for (const auto& [file, line] : names_.AttributesOf(name).sources) {
      chunk_.names().AddLocation(name_map_.Map(name, chunk_.names()), file,
                                 line);
    }
    FlushIfFull();
  }
  Flush(/*closes_window=*/true, original);
}

void HostWriter::FlushIfFull() {
  if (chunk_.size() + event_count_ * kTypicalEventBytes > kExportedChunkBytes) {
    Flush();
  }
}

void HostWriter::Flush(bool closes_window, absl::string_view original) {
  for (const auto& [tid, thread] : threads_) {
    if (!thread.open.empty()) PartOf(tid);
  }
  for (auto& [tid, part] : parts_) {
    part.columns.tid = tid;
    part.columns.name = threads_[tid].name;
    part.columns.comm_events =
        format::Encode(part.comm_events, [this](format::NameId name) {
          return name_map_.Map(name, chunk_.names());
        });
    chunk_.AddThread(part.columns);
  }
  for (auto& [id, open] : ranges_) {
    Append(open.range);
    open.is_written = true;
  }
  format::ChunkBody body =
      std::exchange(chunk_, format::HostChunk())
          .Finish({std::min(first_ns_, last_ns_), last_ns_});
  if (!original.empty()) {
    body.names.Bytes(proto::Chunk::kOriginalFieldNumber, original);
    body.bounds.traits |= format::kDescribesProcess;
  }
  out_.Write(body, gpu_recorded_, closes_window);
  name_map_.Clear();
  types_.clear();
  signatures_.clear();
  types_of_signatures_.clear();
  parts_.clear();
  event_count_ = 0;
  first_ns_ = format::Bounds::kNone;
}

}  // namespace gpuprof::output
