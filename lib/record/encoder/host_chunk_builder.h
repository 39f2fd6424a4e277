// Accumulates one host chunk: a block of the trace that holds scopes, ranges,
// counters, marks and communication events. A chunk is self-contained, so this
// class maps process-wide name ids and queue tags (an event's kind and name;
// see slots.h) to the chunk's own numbers.
//
// A range is a named interval that need not nest and may end on another thread.
// A summary stores sums (`totals`) instead of individual events.
#ifndef GPUPROF_LIB_RECORD_ENCODER_HOST_CHUNK_BUILDER_H_
#define GPUPROF_LIB_RECORD_ENCODER_HOST_CHUNK_BUILDER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/format/host_chunk.h"
#include "common/format/totals.h"
#include "record/encoder/name_lookup.h"
#include "record/encoder/scope_history.h"
#include "record/encoder/slots.h"

namespace gpuprof::recorder {

// HostEncoder creates one for each chunk, and its ThreadEncoders and RangeTable
// fill it.
class HostChunkBuilder {
 public:
  // `recycled` is the previous chunk's buffer, whose memory is reused.
  explicit HostChunkBuilder(const NameLookup& names,
                            format::Message recycled = {})
      : chunk(std::move(recycled)), lookup_(names) {}

  // An event type is the chunk's own number for a pair of kind and name.
  // Returns the type for the queue tag `tag`, and adds the type if it is new.
  uint32_t TypeOf(uint32_t tag) {
    CachedType& cached = cache_[CacheIndex(tag)];
    if (cached.tag != tag) [[unlikely]] {
      cached = {tag, LookUpType(tag)};
    }
    return cached.type;
  }

  // Like TypeOf, but returns zero on a cache miss. Type zero is reserved for
  // scope ends, which are never looked up.
  [[nodiscard]] uint32_t CachedTypeOf(uint32_t tag) const {
    const CachedType& cached = cache_[CacheIndex(tag)];
    return cached.tag == tag ? cached.type : 0;
  }

  // Adds a range that has ended, or that is still open if `end_tid` is zero.
  void AddRange(const format::Range& range) {
    // A summary sums a range only if it began and ended within this chunk. If
    // an earlier chunk lists it as open, whoever reads the trace needs its end.
    if (range.end_tid != 0 && range.begin_ns > totals_from_ns) {
      totals.Add(totals.RowOf(format::Total::Kind::kRange, range.name),
                 range.duration_ns);
      return;
    }
    chunk.AddRange(range, NameInChunk(range.name.index()));
    if (range.end_tid != 0 && interval != nullptr) interval->AddRange(range);
  }

  // Returns the row of `totals` for the scope `name` inside the row `parent`.
  uint32_t ScopeRow(uint32_t name, uint32_t parent) {
    const size_t known_rows = totals.row_count();
    const uint32_t row =
        totals.RowOf(format::Total::Kind::kScope, name, parent);
    if (row == known_rows) {
      is_communication_.resize(row + 1);
      is_communication_[row] = lookup_.IsCommunicationCall(name);
    }
    return row;
  }
  // Whether a result of ScopeRow is a call of MPI, NCCL or torch.distributed.
  [[nodiscard]] bool IsCommunication(uint32_t row) const {
    return is_communication_[row];
  }

  // Encodes `events` with this chunk's name ids.
  format::Message Encode(absl::Span<const format::CommEvent> events) {
    return format::Encode(
        events, [this](format::NameId id) { return NameInChunk(id.index()); });
  }

  // The approximate size in bytes, before compression.
  [[nodiscard]] size_t size() const {
    return thread_bytes + totals.size() + chunk.size();
  }

  // `last_ns` becomes the chunk's upper time bound.
  format::ChunkBody Finish(int64_t last_ns) && {
    chunk.AddTotals(totals.Encode(
        [this](format::NameId id) { return NameInChunk(id.index()); }));
    return std::move(chunk).Finish({std::min(first_ns, last_ns), last_ns});
  }

  // Extends the chunk's lower time bound to include `time_ns`.
  void NoteEventAt(int64_t time_ns) { first_ns = std::min(first_ns, time_ns); }
  [[nodiscard]] bool has_events() const {
    return first_ns != format::Bounds::kNone;
  }

  format::HostChunk chunk;
  format::TotalsTable totals;
  // In a summary, the end time of the previous chunk. Otherwise INT64_MAX, so
  // that no range is summed.
  int64_t totals_from_ns = INT64_MAX;
  int64_t first_ns = format::Bounds::kNone;
  // Bytes that the ThreadEncoders have buffered for this chunk.
  size_t thread_bytes = 0;
  // The numbers of events in the chunk, which count as lost if the chunk cannot
  // be written.
  format::Losses counts;
  // Gets a copy of the threads' scopes if `keeps_history` is set.
  ScopeHistory::Chunk history;
  bool keeps_history = false;
  // The ids of the ranges that began since the previous chunk.
  std::vector<int64_t> begun_ranges;
  // For a recent chunk of a summary, the chunk of the whole summary interval.
  // It gets the ranges that end.
  HostChunkBuilder* interval = nullptr;

 private:
  struct CachedType {
    uint32_t tag = 0;
    uint32_t type = format::HostChunk::kScopeEndType;
  };

  // The cache is direct-mapped. A scope and a counter often share a name, so
  // the index mixes in the kind bits of the tag.
  static constexpr size_t kCacheSize = 1024;
  static size_t CacheIndex(uint32_t tag) {
    return (tag ^ tag >> 21) % kCacheSize;
  }

  uint32_t LookUpType(uint32_t tag) {
    const auto [entry, added] = types_.try_emplace(tag);
    if (added) {
      entry->second = chunk.AddType(static_cast<format::EventKind>(KindOf(tag)),
                                    NameInChunk(NameOf(tag)));
      history.tags.push_back(tag);
    }
    return entry->second;
  }

  // Returns the chunk's id for the process-wide name `id`. A name with a style
  // (attributes such as an NVTX color; see name_lookup.h) gets its own entry,
  // even if another has the same text.
  format::NameId NameInChunk(uint32_t id) {
    const auto [entry, added] = names_.try_emplace(id);
    if (added) {
      const std::optional<format::Label> label = lookup_.LabelOf(id);
      entry->second = label ? chunk.names().Add(lookup_.Text(id), *label)
                            : chunk.names().Intern(lookup_.Text(id));
    }
    return entry->second;
  }

  const NameLookup& lookup_;
  std::vector<bool> is_communication_;  // By row of `totals`.
  std::array<CachedType, kCacheSize> cache_ = {};
  absl::flat_hash_map<uint32_t, uint32_t> types_;        // By queue tag.
  absl::flat_hash_map<uint32_t, format::NameId> names_;  // By global id.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_HOST_CHUNK_BUILDER_H_
