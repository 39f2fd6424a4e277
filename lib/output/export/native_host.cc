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

void HostWriter::Name(uint32_t tid, absl::string_view name) {
  const auto [thread, added] = threads_.try_emplace(tid);
  if (!added && thread->second.name == name) return;
  thread->second.name = std::string(name);
  PieceOf(tid);
  events_ += name.size();
  FlushIfFull();
}

HostWriter::Piece& HostWriter::PieceOf(uint32_t tid) {
  const auto [entry, added] = pieces_.try_emplace(tid);
  Piece& piece = entry->second;
  if (!added) return piece;
  const std::vector<ThreadEvent>& open = threads_[tid].open;
  piece.columns.open_scopes = open.size();
  for (const ThreadEvent& begin : open) Append(piece, begin);
  return piece;
}

void HostWriter::Append(Piece& piece, const ThreadEvent& event) {
  const bool named = event.begins_scope() ||
                     event.kind == ThreadEvent::Kind::kCounter ||
                     event.kind == ThreadEvent::Kind::kMark;
  const format::NameId name =
      named ? in_chunk_.Of(event.name, chunk_.names()) : 0;
  const auto [type, added] =
      types_.try_emplace({reader::native::StoredKindOf(event.kind), name});
  if (added) type->second = chunk_.AddType(type->first.first, name);
  format::ThreadEvents& columns = piece.columns;
  format::AppendVarint(type->second, columns.types);
  const int64_t time_ns = std::max(event.time_ns, piece.last_ns);
  format::AppendVarint(time_ns - std::exchange(piece.last_ns, time_ns),
                       columns.time_deltas);
  if (ThreadEvent::HasInteger(event.kind)) {
    format::AppendVarint(format::ZigZag(event.integer), columns.integers);
  } else if (event.kind == ThreadEvent::Kind::kScopeBeginReal ||
             event.kind == ThreadEvent::Kind::kCounter) {
    format::AppendFixed(std::bit_cast<uint64_t>(event.real), columns.reals);
  } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
    piece.exchanges.push_back(*event.exchange);
  }
}

void HostWriter::Append(const format::Range& range) {
  chunk_.AddRange(range,
                  in_chunk_.Of(range.name, chunk_.names(), range.of_openmp));
}

void HostWriter::Note(int64_t time_ns) {
  first_ns_ = std::min(first_ns_, time_ns);
  last_ns_ = std::max(last_ns_, time_ns);
  out_.NoteTime(time_ns);
  ++events_;
}

void HostWriter::SetGpuRecorded(bool recorded) {
  if (recorded != gpu_recorded_ && first_ns_ != format::Bounds::kNone) Flush();
  gpu_recorded_ = recorded;
}

void HostWriter::Add(uint32_t tid, ThreadEvent event) {
  if (event.begins_scope()) SetGpuRecorded(event.gpu_recorded);
  Piece& piece = PieceOf(tid);
  event.time_ns = std::max(out_.Shifted(event.time_ns), piece.last_ns);
  if (event.kind == ThreadEvent::Kind::kGap) {
    event.integer = out_.Shifted(event.integer);
  }
  Append(piece, event);
  Note(event.time_ns);
  if (event.begins_scope()) {
    threads_[tid].open.push_back(event);
  } else if (event.ends_scope()) {
    threads_[tid].open.pop_back();
  }
  FlushIfFull();
}

void HostWriter::Add(format::Range range, RangeChange change) {
  range.begin_ns = out_.Shifted(range.begin_ns);
  if (change == RangeChange::kBegin) {
    SetGpuRecorded(range.gpu_recorded);
    Note(range.begin_ns);
    range.end_tid = 0;
    range.duration_ns = 0;
    ranges_[range.id] = {range};
    return;
  }
  Note(range.begin_ns + range.duration_ns);
  const auto open = ranges_.find(range.id);
  if (open == ranges_.end()) return;
  if (change == RangeChange::kLeftOpen) {
    open->second.left = true;
    return;
  }
  if (change == RangeChange::kEnd) {
    // Zero would say that it is still open.
    range.end_tid = std::max(range.end_tid, 1U);
    Append(range);
  } else if (!open->second.written) {
    Flush();
  }
  ranges_.erase(range.id);
  FlushIfFull();
}

void HostWriter::AddOpenMp(format::Range range, RangeChange change) {
  range.begin_ns = out_.Shifted(range.begin_ns);
  if (change == RangeChange::kEnd) Append(range);
  if (change == RangeChange::kLeftOpen) {
    ranges_[range.id] = {.range = range, .left = true};
  }
  FlushIfFull();
}

void HostWriter::Break() {
  const auto is_left = [](const auto& entry) { return entry.second.left; };
  const bool closes = absl::c_any_of(ranges_, is_left) &&
                      absl::c_all_of(threads_, [](const auto& entry) {
                        return entry.second.open.empty();
                      });
  Flush(closes);
  if (closes) std::erase_if(ranges_, is_left);
  out_.BeginWindow(last_ns_);
}

void HostWriter::Finish(absl::string_view original) {
  Flush(/*closes_window=*/true, original);
}

void HostWriter::FlushIfFull() {
  if (chunk_.size() + events_ * kTypicalEventBytes > kExportedChunkBytes) {
    Flush();
  }
}

void HostWriter::Flush(bool closes_window, absl::string_view original) {
  for (const auto& [tid, thread] : threads_) {
    if (!thread.open.empty()) PieceOf(tid);
  }
  for (auto& [tid, piece] : pieces_) {
    piece.columns.tid = tid;
    piece.columns.name = threads_[tid].name;
    piece.columns.exchanges =
        format::Encode(piece.exchanges, [this](format::NameId name) {
          return in_chunk_.Of(name, chunk_.names());
        });
    chunk_.AddThread(piece.columns);
  }
  for (auto& [id, open] : ranges_) {
    Append(open.range);
    open.written = true;
  }
  format::ChunkBody body =
      std::exchange(chunk_, format::HostChunk())
          .Finish({std::min(first_ns_, last_ns_), last_ns_});
  if (!original.empty()) {
    body.names.Bytes(proto::Chunk::kOriginalFieldNumber, original);
  }
  out_.Write(body, gpu_recorded_, closes_window);
  in_chunk_.Clear();
  types_.clear();
  pieces_.clear();
  events_ = 0;
  first_ns_ = format::Bounds::kNone;
}

}  // namespace gpuprof::output
