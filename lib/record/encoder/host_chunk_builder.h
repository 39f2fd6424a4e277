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
#include "record/encoder/arguments.h"
#include "record/encoder/name_lookup.h"
#include "record/encoder/name_totals.h"
#include "record/encoder/scope_history.h"
#include "record/encoder/slots.h"

namespace gpuprof::recorder {

// HostEncoder creates one for each chunk, and its ThreadEncoders and RangeTable
// fill it.
class HostChunkBuilder {
 public:
  // `recycled` is the previous chunk's buffer, whose memory is reused.
  HostChunkBuilder(const NameLookup& names, NameTotals& running_totals,
                   format::Message recycled)
      : chunk(std::move(recycled)),
        name_totals(running_totals),
        lookup_(names) {}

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

  // For a type of the kind kArguments: a mask with a bit for each argument that
  // is a real, below a bit for the number of arguments. Zero if an argument is
  // not a number.
  [[nodiscard]] uint32_t NumberLayoutOf(uint32_t type) const {
    return number_layouts_[type];
  }
  // The NumberLayoutOf the two texts of a PyTorch operator's inputs.
  static constexpr uint32_t kTwoNames = 1U << 31;
  // Returns the chunk's id for the process-wide name `id`.
  format::NameId NameInChunk(uint32_t id) {
    const auto [entry, added] = names_.try_emplace(id);
    if (added) entry->second = lookup_.AddTo(chunk.names(), id);
    return entry->second;
  }
  // Appends the values of `arguments` to `columns`.
  void AddValues(ArgumentSlots arguments, format::ArgumentColumns& columns);
  // For a summary. Adds the work that an instance of `name` declared.
  void AddWork(uint32_t name, int64_t duration_ns, ArgumentSlots arguments);

  // Adds a range that has ended, or that is still open if `end_tid` is zero.
  void AddRange(const format::Range& range, ArgumentSlots arguments);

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
  NameTotals& name_totals;  // Those of the whole window.
  // The size of the window's earlier chunks, before compression.
  uint64_t earlier_bytes = 0;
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
  // In a summary, the name and duration of each range that has ended but is not
  // in `totals`.
  std::vector<std::pair<uint32_t, int64_t>> listed_ranges;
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

  struct ChunkSignature {
    Signature keys;
    uint32_t number = format::kNoId;  // In the chunk, once it has been added.
  };

  uint32_t LookUpType(uint32_t tag);
  // `id` is the process-wide name id of the signature's text.
  ChunkSignature& SignatureOf(uint32_t id);
  uint32_t SignatureInChunk(uint32_t id);

  const NameLookup& lookup_;
  std::vector<bool> is_communication_;  // By row of `totals`.
  std::array<CachedType, kCacheSize> cache_ = {};
  absl::flat_hash_map<uint32_t, uint32_t> types_;             // By queue tag.
  absl::flat_hash_map<uint32_t, format::NameId> names_;       // By global id.
  absl::flat_hash_map<uint32_t, ChunkSignature> signatures_;  // Likewise.
  std::vector<uint32_t> number_layouts_;                      // By type.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_HOST_CHUNK_BUILDER_H_
