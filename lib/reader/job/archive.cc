#include "reader/job/archive.h"

#include <algorithm>

namespace gpuprof::reader {
namespace {

constexpr size_t kPieceBytes = size_t{16} << 20;

}  // namespace

void Archive::Flush() {
  if (!piece_.empty()) send_(piece_);
  piece_.clear();
}

void Archive::Bytes(void* data, size_t size) {
  char* bytes = static_cast<char*>(data);
  if (!is_reading()) {
    piece_.append(bytes, size);
    if (piece_.size() >= kPieceBytes) Flush();
    return;
  }
  // A piece ends only between two values.
  if (size != 0 && read_ == piece_.size()) {
    piece_ = receive_();
    read_ = 0;
    truncated_ = piece_.empty();
  }
  if (truncated_) std::fill_n(bytes, size, 0);
  read_ += piece_.copy(bytes, size, read_);
}

void Archive::Pass(NameId& id) {
  Bytes(&id, sizeof(id));
  if (id == format::kNoId) return;
  const auto [entry, added] = known_.try_emplace(id, id);
  if (added) {
    NameTable::Description name;
    if (!is_reading()) name = names_.Describe(id);
    (*this)(name.text, name.domain, name.looks.categories, name.looks.colors);
    if (is_reading()) entry->second = names_.InternDescribed(name);
  }
  id = entry->second;
}

void Archive::Pass(std::string& text) {
  text.resize(Count(text.size()));
  Bytes(text.data(), text.size());
}

void Archive::Pass(absl::Status& status) {
  absl::StatusCode code = status.code();
  std::string message(status.message());
  (*this)(code, message);
  status = absl::Status(code, message);
}

void Archive::Pass(format::Process& process) {
  Pass<format::Process>(process);  // The fields that the schema has.
  (*this)(process.run, process.recorded_by_gpuprof);
}

// The structured bindings below stop compiling when a member is added.

void Archive::Pass(format::Span& span) {
  auto& [start_ns, duration_ns, correlation] = span;
  (*this)(start_ns, duration_ns, correlation);
}

void Archive::Pass(format::CommEvent& event) {
  auto& [kind, collective, nccl, bytes_known, name, peer, tag, member, members,
         request, communicator, sequence, bytes] = event;
  (*this)(kind, collective, nccl, bytes_known, name, peer, tag, member, members,
          request, communicator, sequence, bytes);
}

void Archive::Pass(ProcessSummary& summary) {
  auto& [process, file, finished, cut_short, windows, recorded_ns, stretches,
         losses, counts_drops, invalid_host_records, unread_events,
         missing_chunks, evicted_chunks, kept_from_ns, snapshot_reason,
         damaged_bytes, damage, sources, gpu_recorded, caveats] = summary;
  (*this)(process, file, finished, cut_short, windows, recorded_ns, stretches,
          losses, counts_drops, invalid_host_records, unread_events,
          missing_chunks, evicted_chunks, kept_from_ns, snapshot_reason,
          damaged_bytes, damage, sources, gpu_recorded, caveats);
}

}  // namespace gpuprof::reader
