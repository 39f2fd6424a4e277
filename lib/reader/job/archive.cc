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
    ran_dry_ = piece_.empty();
  }
  if (ran_dry_) std::fill_n(bytes, size, 0);
  read_ += piece_.copy(bytes, size, read_);
}

void Archive::Name(NameId& id) {
  Pass(id);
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

// The bindings fail to compile when a field is added, and not carried.

void Archive::Pass(format::Process& process) {
  auto& [pid, host, program, rank, world_size, local_rank, start_ns, ring,
         rotated, name, first_step, totals_only, communicates, run, converted,
         recorded_by_gpuprof, nccl_splits] = process;
  (*this)(pid, host, program, rank, world_size, local_rank, start_ns, ring,
          rotated, name, first_step, totals_only, communicates, run, converted,
          recorded_by_gpuprof, nccl_splits);
}

void Archive::Pass(format::SourceStatus& source) {
  auto& [name, state, detail] = source;
  (*this)(name, state, detail);
}

void Archive::Pass(format::CommEvent& exchange) {
  Bytes(&exchange, sizeof(exchange));
  Name(exchange.name);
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
