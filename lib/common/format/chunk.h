// Encodes the parts that host chunks and record chunks have in common: the list
// of names, and the Chunk message of proto/trace.proto around the events.
//
// A chunk is a compressed block of a trace file that can be decoded on its own.
// A host chunk (host_chunk.h) holds the threads' events, such as scopes, and a
// record chunk (record_chunk.h) holds all other records. The code that writes a
// trace gets a ChunkBody from either kind, passes it to EncodeChunk(), and
// compresses the result with FramePacker (frame.h).
#ifndef GPUPROF_LIB_COMMON_FORMAT_CHUNK_H_
#define GPUPROF_LIB_COMMON_FORMAT_CHUNK_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "common/format/encode.h"
#include "common/format/frame.h"
#include "common/format/metadata.h"
#include "common/format/records.h"
#include "common/format/wire.h"

namespace gpuprof::format {

// Longer names are truncated to this length.
inline constexpr size_t kMaxNameBytes = size_t{64} << 10;

// Builds the list of names of one chunk. A NameId in the chunk is an index into
// this list.
class ChunkNames {
 public:
  // Returns the id of `name`, and adds the name if it is new.
  NameId Intern(absl::string_view name);
  // Adds `name` with a label, the attributes that it has in NVTX, OpenMP,
  // OpenACC or MPI. Every call returns a new id, even for the same text.
  NameId Add(absl::string_view name, const Label& label);
  // Notes that the program has a scope, range or mark called `name` at this
  // place in its source code.
  void AddLocation(NameId name, absl::string_view file, uint32_t line);
  // The names that Intern() added, indexed by id. They are valid until the next
  // change.
  [[nodiscard]] std::vector<absl::string_view> Texts() const;
  // The encoded fields Chunk.names, Chunk.labels and Chunk.locations.
  [[nodiscard]] const Message& fields() const { return fields_; }
  // Whether any name is one of those in step_counters.h.
  [[nodiscard]] bool describes_steps() const { return describes_steps_; }
  // Whether `name` is the key of the argument that names a request.
  [[nodiscard]] bool IsRequestKey(NameId name) const;

 private:
  // Appends a name, and returns its id.
  NameId Append(absl::string_view name);

  absl::flat_hash_map<std::string, NameId> ids_;
  Message fields_;
  uint32_t count_ = 0;
  bool describes_steps_ = false;
};

// The encoded contents of a chunk, as HostChunk and RecordChunk produce them.
struct ChunkBody {
  Content content = Content::kHost;
  Bounds bounds;
  Message names;   // From ChunkNames::fields().
  Message events;  // HostEvents or GpuEvents, according to `content`.
};

// The metadata that every chunk repeats, so that it can be read without any
// other chunk.
struct ChunkContext {
  Process process;
  Window window;  // The current period of recording, from start() to stop().
  ClockPair clock;
  Losses losses;
  std::vector<SourceStatus> sources;
  // Only some chunks have these two; see proto/trace.proto.
  std::vector<Metadata> metadata = {};
  std::string call_tree = {};
};

// Returns the bounds for the header of a chunk, with the traits that follow
// from its context. `sources_changed` is relative to the previous chunk.
Bounds BoundsOf(const ChunkContext& context, const ChunkBody& body,
                bool sources_changed);
// Replaces the contents of `trace` with a Trace message that holds one chunk.
void EncodeChunk(const ChunkContext& context, const ChunkBody& body,
                 std::string& trace);
// Returns Chunk.call_tree of an encoded Trace message, or "" if it has none.
absl::string_view CallTreeIn(absl::string_view trace);
// Returns a Trace message with the chunk that marks the end of a snapshot. A
// snapshot is a copy of the trace so far, saved as a file.
std::string EncodeSnapshotEnd(absl::string_view reason);

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_CHUNK_H_
