// The frames of a .gpuprof file: a header, then one compressed chunk.
#ifndef GPUPROF_LIB_COMMON_FORMAT_FRAME_H_
#define GPUPROF_LIB_COMMON_FORMAT_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace gpuprof::format {

inline constexpr uint16_t kMajorVersion = 1;
inline constexpr uint16_t kMinorVersion = 1;
inline constexpr size_t kHeaderBytes = 84;
inline constexpr size_t kMaxHeaderBytes = 4096;
inline constexpr size_t kMaxChunkBytes = size_t{64} << 20;
// Every header has this at kSignatureOffset, whatever its version.
inline constexpr absl::string_view kSignature("GPUPROF\0", 8);
inline constexpr size_t kSignatureOffset = 8;

enum class Content : uint32_t { kHost = 1, kGpu = 2, kSnapshotEnd = 3 };

// What a reader needs to put a chunk in order without unpacking it.
struct Bounds {
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::max();
  int64_t first_ns = kNone;
  int64_t last_ns = 0;
  int64_t first_correlation = kNone;
};

struct Header {
  Content content = Content::kHost;
  uint64_t trace_id = 0;
  uint64_t sequence = 0;
  Bounds bounds;
  uint64_t run = 0;  // Shared by the processes of one `gpuprof run`.
  uint32_t header_bytes = kHeaderBytes;
  uint32_t compressed_bytes = 0;
  uint32_t raw_bytes = 0;
  uint16_t minor_version = kMinorVersion;
};

// Parses the header at the start of `bytes`. Errors: OutOfRange if it is cut
// short, Unimplemented for a newer major version, else DataLoss.
absl::StatusOr<Header> ParseHeader(absl::string_view bytes);

// The run that wrote the file, or zero if it is no trace of one.
uint64_t RunOfFile(const std::string& path);
// The id of its first trace, or zero.
uint64_t TraceOfFile(const std::string& path);

// Fails for a chunk that is too large to read.
absl::Status CheckSizes(const Header& header);

class FramePacker {
 public:
  // Returns `header`, with its sizes filled in, and `chunk` compressed. The
  // result lasts until the next call.
  absl::StatusOr<absl::string_view> Pack(const Header& header,
                                         absl::string_view chunk);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };
  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
  std::string frames_;
};

class FrameUnpacker {
 public:
  // The result lasts until the next call.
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
