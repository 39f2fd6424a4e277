// Encodes what host and GPU chunks have in common.
#ifndef GPUPROF_LIB_COMMON_FORMAT_CHUNK_H_
#define GPUPROF_LIB_COMMON_FORMAT_CHUNK_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "common/format/encode.h"
#include "common/format/frame.h"
#include "common/format/records.h"
#include "common/format/wire.h"

namespace gpuprof::format {

// Longer names are cut to this.
inline constexpr size_t kMaxNameBytes = size_t{64} << 10;

// The names that one chunk uses.
class ChunkNames {
 public:
  NameId Intern(absl::string_view name);
  // Gives it an id of its own each time.
  NameId Add(absl::string_view name, const Label& label);
  [[nodiscard]] const Message& fields() const { return fields_; }

 private:
  absl::flat_hash_map<std::string, NameId> ids_;
  Message fields_;
  uint32_t count_ = 0;
};

// A chunk's events, encoded.
struct ChunkBody {
  Content content = Content::kHost;
  Bounds bounds;
  Message names;
  Message events;
};

// What every chunk repeats, so that it stands alone.
struct ChunkContext {
  Process process;
  Window window;
  ClockPair clock;
  Losses losses;
  std::vector<SourceStatus> sources;
};

// Makes `trace` a Trace message of one chunk.
void EncodeChunk(const ChunkContext& context, const ChunkBody& body,
                 std::string& trace);
std::string EncodeSnapshotEnd(absl::string_view reason);

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_CHUNK_H_
