// Loads and decodes a trace's host chunks, each on another thread while the one
// before it is told.
#ifndef GPUPROF_LIB_READER_NATIVE_HOST_LOADER_H_
#define GPUPROF_LIB_READER_NATIVE_HOST_LOADER_H_

#include <future>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/native/chunk_loader.h"
#include "reader/native/host_events.h"

namespace gpuprof::reader::native {

struct HostChunk {
  proto::Chunk facts;  // Without its names and events.
  HostEvents events;
};

class HostLoader {
 public:
  HostLoader(const std::vector<PlainFile>& files, NameTable& names)
      : loader_(files), names_(names) {}

  // `next` is the one that will be asked for after it, or null.
  absl::StatusOr<HostChunk> Load(const ChunkRef& chunk, const ChunkRef* next) {
    absl::StatusOr<HostChunk> loaded =
        ahead_.valid() ? ahead_.get() : Decode(chunk);
    if (next != nullptr && next->header.raw_bytes >= kWorthAThread) {
      ahead_ = std::async([this, next] { return Decode(*next); });
    }
    return loaded;
  }

 private:
  static constexpr uint32_t kWorthAThread = 32 << 10;

  absl::StatusOr<HostChunk> Decode(const ChunkRef& ref) {
    const absl::StatusOr<const proto::Chunk*> chunk = loader_.Load(ref);
    if (!chunk.ok()) return chunk.status();
    absl::StatusOr<HostEvents> events = DecodeHostEvents(**chunk, names_);
    if (!events.ok()) return events.status();
    HostChunk loaded = {.events = *std::move(events)};
    *loaded.facts.mutable_sources() = (*chunk)->sources();
    *loaded.facts.mutable_window() = (*chunk)->window();
    *loaded.facts.mutable_losses() = (*chunk)->losses();
    *loaded.facts.mutable_clock() = (*chunk)->clock();
    if ((*chunk)->has_original()) {
      *loaded.facts.mutable_original() = (*chunk)->original();
    }
    return loaded;
  }

  ChunkLoader loader_;
  NameTable& names_;
  // Last, so that it ends before the rest goes.
  std::future<absl::StatusOr<HostChunk>> ahead_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_HOST_LOADER_H_
