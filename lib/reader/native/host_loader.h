// Loads and decodes a trace's host chunks in order. It prefetches the next
// chunk on another thread while the caller dispatches the current chunk.
//
// A host chunk is a self-contained block of a trace that holds the threads'
// events, such as scopes. ReadProcess (process_reader.h) uses one loader for
// each trace.
#ifndef GPUPROF_LIB_READER_NATIVE_HOST_LOADER_H_
#define GPUPROF_LIB_READER_NATIVE_HOST_LOADER_H_

#include <future>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/native/chunk_loader.h"
#include "reader/native/host_events.h"

namespace gpuprof::reader::native {

// A decoded host chunk.
struct HostChunk {
  // The chunk without its events and names: only the fields sources, window,
  // losses, clock, metadata and original, from which the process's summary is
  // made. proto/trace.proto describes them.
  proto::Chunk metadata;
  HostEvents events;
};

class HostLoader {
 public:
  HostLoader(const std::vector<SeekableFile>& files, NameTable& names)
      : loader_(files), names_(names) {}

  // Returns `chunk` decoded. `next` is the chunk that the following call must
  // ask for, or null if there will be no such call.
  absl::StatusOr<HostChunk> Load(const ChunkRef& chunk, const ChunkRef* next) {
    absl::StatusOr<HostChunk> loaded =
        prefetch_.valid() ? prefetch_.get() : Decode(chunk);
    if (next != nullptr && next->header.raw_bytes >= kMinPrefetchBytes) {
      prefetch_ = std::async([this, next] { return Decode(*next); });
    }
    return loaded;
  }

 private:
  // A smaller chunk is not worth the cost of starting a thread.
  static constexpr uint32_t kMinPrefetchBytes = 32 << 10;

  absl::StatusOr<HostChunk> Decode(const ChunkRef& ref) {
    const absl::StatusOr<const proto::Chunk*> chunk = loader_.Load(ref);
    if (!chunk.ok()) return chunk.status();
    absl::StatusOr<HostEvents> events = DecodeHostEvents(**chunk, names_);
    if (!events.ok()) return events.status();
    HostChunk loaded = {.events = *std::move(events)};
    *loaded.metadata.mutable_sources() = (*chunk)->sources();
    *loaded.metadata.mutable_window() = (*chunk)->window();
    *loaded.metadata.mutable_losses() = (*chunk)->losses();
    *loaded.metadata.mutable_clock() = (*chunk)->clock();
    *loaded.metadata.mutable_metadata() = (*chunk)->metadata();
    if ((*chunk)->has_original()) {
      *loaded.metadata.mutable_original() = (*chunk)->original();
    }
    return loaded;
  }

  ChunkLoader loader_;
  NameTable& names_;
  // Declared last, so that its destructor waits for the thread before the
  // members that the thread uses are destroyed.
  std::future<absl::StatusOr<HostChunk>> prefetch_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_HOST_LOADER_H_
