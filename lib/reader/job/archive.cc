// The non-template parts of Archive, which serializes analysis state between
// the ranks of gpuprof-mpi (the MPI version of the tool): the buffering of
// bytes into messages, and the transfer of names, strings and a few structs.
#include "reader/job/archive.h"

#include <algorithm>

namespace gpuprof::reader {
namespace {

constexpr size_t kMessageBytes = size_t{16} << 20;

}  // namespace

void Archive::Flush() {
  if (!buffer_.empty()) send_(buffer_);
  buffer_.clear();
}

void Archive::TransferBytes(void* data, size_t size) {
  char* bytes = static_cast<char*>(data);
  if (!is_reading()) {
    buffer_.append(bytes, size);
    if (buffer_.size() >= kMessageBytes) Flush();
    return;
  }
  // The writer flushes only between values, so no value spans two messages.
  if (size != 0 && offset_ == buffer_.size()) {
    buffer_ = receive_();
    offset_ = 0;
    truncated_ = buffer_.empty();
  }
  if (truncated_) std::fill_n(bytes, size, 0);
  offset_ += buffer_.copy(bytes, size, offset_);
}

// The first time that an id is transferred, the name's text and attributes
// follow it, so that the receiver can add the name to its own table.
void Archive::Transfer(NameId& id) {
  TransferBytes(&id, sizeof(id));
  if (id == format::kNoId) return;
  const auto [entry, added] = local_ids_.try_emplace(id, id);
  if (added) {
    NameTable::Description name;
    if (!is_reading()) name = names_.Describe(id);
    (*this)(name.text, name.domain, name.attributes.categories,
            name.attributes.colors, name.attributes.sources);
    if (is_reading()) entry->second = names_.InternDescribed(name);
  }
  id = entry->second;
}

void Archive::Transfer(std::string& text) {
  text.resize(TransferCount(text.size()));
  TransferBytes(text.data(), text.size());
}

void Archive::Transfer(absl::Status& status) {
  absl::StatusCode code = status.code();
  std::string message(status.message());
  (*this)(code, message);
  status = absl::Status(code, message);
}

void Archive::Transfer(format::Process& process) {
  Transfer<format::Process>(process);  // The fields that the schema has.
  (*this)(process.run, process.recorded_by_gpuprof);
}

// The structured bindings below fail to compile when a member is added, so no
// member can be forgotten here.

void Archive::Transfer(format::Span& span) {
  auto& [start_ns, duration_ns, correlation] = span;
  (*this)(start_ns, duration_ns, correlation);
}

void Archive::Transfer(format::CommEvent& event) {
  auto& [kind, collective, nccl, bytes_known, name, peer, tag, member, members,
         request, communicator, sequence, bytes] = event;
  (*this)(kind, collective, nccl, bytes_known, name, peer, tag, member, members,
          request, communicator, sequence, bytes);
}

void Archive::Transfer(ProcessSummary& summary) {
  auto& [process, file, finished, cut_short, ending, recovered, windows,
         recorded_ns, intervals, losses, counts_drops, invalid_host_records,
         unread_events, missing_chunks, evicted_chunks, kept_from_ns,
         snapshot_reason, damaged_bytes, damage, sources, gpu_recorded,
         warnings, metadata] = summary;
  (*this)(process, file, finished, cut_short, ending, recovered, windows,
          recorded_ns, intervals, losses, counts_drops, invalid_host_records,
          unread_events, missing_chunks, evicted_chunks, kept_from_ns,
          snapshot_reason, damaged_bytes, damage, sources, gpu_recorded,
          warnings, metadata);
}

}  // namespace gpuprof::reader
