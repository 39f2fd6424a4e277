// The framing of a .gpuprof file. Each chunk is stored as two zstd frames: a
// skippable frame with a fixed header, and then the compressed protobuf
// message. docs/format.md describes the layout.
//
// A chunk is a batch of events that can be decoded without any other chunk.
#ifndef GPUPROF_LIB_COMMON_FORMAT_FRAME_H_
#define GPUPROF_LIB_COMMON_FORMAT_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace gpuprof::format {

inline constexpr uint16_t kMajorVersion = 1;
inline constexpr uint16_t kMinorVersion = 1;
inline constexpr size_t kHeaderBytes = 104;  // In this version of the format.
inline constexpr size_t kMaxHeaderBytes = 4096;             // In any version.
inline constexpr size_t kMaxChunkBytes = size_t{64} << 20;  // Uncompressed.
// Every header, of any version, has this signature at kSignatureOffset.
inline constexpr absl::string_view kSignature("GPUPROF\0", 8);
inline constexpr size_t kSignatureOffset = 8;

// What a chunk holds: the threads' events (HostEvents in proto/trace.proto),
// all other records (GpuEvents), or only the reason for a snapshot, which is a
// saved copy of the trace so far.
enum class Content : uint32_t { kHost = 1, kGpu = 2, kSnapshotEnd = 3 };

// What a chunk holds that matters outside its own time range. A reader that
// wants only some other time range can skip a chunk that has none of these.
enum Trait : uint32_t {
  // The writer has filled in the traits. That of format 1.0 has not.
  kHasTraits = 1 << 0,
  // A changed state of a source, or the end of a window, a process or its
  // steps.
  kDescribesProcess = 1 << 1,
  kStopsNormally = 1 << 2,  // The last chunk of a window that stop() ended.
  // Contexts, streams, open work, or a kernel's first launch on a GPU.
  kDescribesGpu = 1 << 3,
  // Allocations, nodes of CUDA graphs, or events other than plain step marks
  // that decide the numbers of steps.
  kAffectsLaterEvents = 1 << 4,
  kOmitsOpenRanges = 1 << 5,
  kHasRequests = 1 << 6,
  kHasTelemetry = 1 << 7,
  kHasStepsOfSeveralThreads = 1 << 8,
  kHasMetadata = 1 << 9,
};

// An outline of a chunk's events. It lets a reader put chunks in order, and
// skip them, without decompressing them.
struct Bounds {
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::max();
  int64_t first_ns = kNone;
  int64_t last_ns = 0;
  int64_t first_correlation = kNone;
  int64_t last_correlation = 0;
  uint32_t traits = 0;      // Bits of Trait.
  uint32_t step_marks = 0;  // How many the chunk has, and their thread.
  uint32_t step_tid = 0;
};

// The decoded header of one chunk.
struct Header {
  Content content = Content::kHost;
  uint64_t trace_id = 0;  // Shared by all chunks of one process's trace.
  uint64_t sequence = 0;  // Counts the chunks of the trace from 0.
  Bounds bounds;
  // The run id, which all processes of one `gpuprof run` share. Without
  // `gpuprof run`, the ranks of a job derive it from their launcher, such as
  // mpirun, if they can. Otherwise it is 0.
  uint64_t run = 0;
  uint32_t header_bytes = kHeaderBytes;
  uint32_t compressed_bytes = 0;
  uint32_t raw_bytes = 0;  // The uncompressed size of the chunk.
  uint16_t minor_version = kMinorVersion;
};

// The chunks of a summary's recent file (file_names.h) are numbered on their
// own, so their headers have this id instead of the trace's.
constexpr uint64_t RecentTraceId(uint64_t trace_id) { return trace_id ^ 1; }

// Parses the header at the start of `bytes`. Fails with OutOfRange if it is
// truncated, Unimplemented for a newer major version, and DataLoss otherwise.
absl::StatusOr<Header> ParseHeader(absl::string_view bytes);

// Calls visit(header, frames) for each complete chunk in `bytes`, which may
// begin and end in the middle of a chunk. `frames` includes the header. Returns
// the offset after the last chunk, or zero if there is none.
size_t ForEachChunkIn(
    absl::string_view bytes,
    absl::FunctionRef<void(const Header&, absl::string_view)> visit);

// These two return Header::run or Header::trace_id from the first header of the
// file at `path`, or 0 if the file is not a trace.
uint64_t RunIdOfFile(const std::string& path);
uint64_t TraceIdOfFile(const std::string& path);

// Fails if the chunk exceeds kMaxChunkBytes.
absl::Status CheckSizes(const Header& header);

// Compresses chunks, and reuses its zstd context and buffer. Not thread-safe.
class FramePacker {
 public:
  // Returns the two frames to write: `header` with its sizes filled in, and the
  // compressed `chunk`. The result is valid until the next call.
  absl::StatusOr<absl::string_view> Pack(const Header& header,
                                         absl::string_view chunk);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };
  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
  std::string frames_;
};

// Decompresses chunks, and reuses its zstd context and buffer. Not thread-safe.
class FrameUnpacker {
 public:
  // Returns the decompressed chunk, which is valid until the next call.
  absl::StatusOr<absl::string_view> Unpack(const Header& header,
                                           absl::string_view compressed);

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };
  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  std::string chunk_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_FRAME_H_
