// The host chunk that the drain thread is filling.
#ifndef GPUPROF_LIB_RECORD_RECORDER_HOST_CHUNK_BUILDER_H_
#define GPUPROF_LIB_RECORD_RECORDER_HOST_CHUNK_BUILDER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/format/host_chunk.h"
#include "common/format/totals.h"
#include "record/recorder/names.h"
#include "record/recorder/scope_history.h"
#include "record/recorder/styles.h"
#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

class HostChunkBuilder {
 public:
  explicit HostChunkBuilder(format::Message spare = {}) : chunk(std::move(spare)) {}

  // This chunk's number for events with a queue's `tag`.
  uint32_t TypeOf(uint32_t tag) {
    CachedType& cached = cache_[CacheIndex(tag)];
    if (cached.tag != tag) [[unlikely]] {
      cached = {tag, LookUpType(tag)};
    }
    return cached.type;
  }

  // The same, if it is at hand. Else zero, which no such event has.
  [[nodiscard]] uint32_t CachedTypeOf(uint32_t tag) const {
    const CachedType& cached = cache_[CacheIndex(tag)];
    return cached.tag == tag ? cached.type : 0;
  }

  void AddRange(const format::Range& range) {
    // One that an earlier chunk lists as open has to be seen to end.
    if (range.end_tid != 0 && range.begin_ns > sums_from_ns) {
      totals[totals.RowOf(format::Total::Kind::kRange, range.name)].Add(
          range.duration_ns);
    } else {
      chunk.AddRange(range, NameInChunk(range.name));
    }
  }

  format::Message Encode(absl::Span<const format::CommEvent> exchanges) {
    return format::Encode(exchanges,
                          [this](uint32_t id) { return NameInChunk(id); });
  }

  [[nodiscard]] size_t size() const {
    return thread_bytes + totals.size() + chunk.size();
  }

  format::ChunkBody Finish(int64_t last_ns) && {
    chunk.AddTotals(
        totals.Encode([this](uint32_t id) { return NameInChunk(id); }));
    return std::move(chunk).Finish({std::min(first_ns, last_ns), last_ns});
  }

  void NoteEventAt(int64_t time_ns) { first_ns = std::min(first_ns, time_ns); }
  [[nodiscard]] bool has_events() const {
    return first_ns != format::Bounds::kNone;
  }

  format::HostChunk chunk;
  format::TotalsTable totals;
  // With totals only, when the chunk before it ended.
  int64_t sums_from_ns = INT64_MAX;
  int64_t first_ns = format::Bounds::kNone;
  size_t thread_bytes = 0;
  // What is lost if the chunk cannot be written.
  format::Losses contents;
  ScopeHistory::Chunk history;
  bool keeps_history = false;

 private:
  struct CachedType {
    uint32_t tag = 0;
    uint32_t type = format::HostChunk::kScopeEndType;
  };

  // A scope and a counter often share a name, so the kind counts too.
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

  format::NameId NameInChunk(uint32_t id) {
    const auto [entry, added] = names_.try_emplace(id);
    if (added) {
      entry->second =
          StyleOf(id) == 0
              ? chunk.names().Intern(NameText(id))
              : chunk.names().Add(NameText(id), LabelOf(StyleOf(id)));
    }
    return entry->second;
  }

  std::array<CachedType, kCacheSize> cache_ = {};
  absl::flat_hash_map<uint32_t, uint32_t> types_;
  absl::flat_hash_map<uint32_t, format::NameId> names_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_HOST_CHUNK_BUILDER_H_
