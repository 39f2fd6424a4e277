// Compresses and decompresses the chunks (self-contained blocks) of a .gpuprof
// file with zstd, and writes and parses the header before each chunk. The
// header is a zstd skippable frame, which other zstd tools ignore.
#include "common/format/frame.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace gpuprof::format {
namespace {

constexpr uint32_t kSkippableMagic = ZSTD_MAGIC_SKIPPABLE_START + 7;

static_assert(std::endian::native == std::endian::little);

// The header's layout on disk. A later minor version may append fields.
struct [[gnu::packed]] StoredHeader {
  uint32_t magic;
  uint32_t bytes_that_follow;
  char signature[8];
  uint32_t checksum;  // Covers the rest of the header.
  uint16_t major_version;
  uint16_t minor_version;
  uint32_t content;
  uint32_t compressed_bytes;
  uint32_t raw_bytes;
  uint64_t trace_id;
  uint64_t sequence;
  int64_t first_ns;
  int64_t last_ns;
  int64_t first_correlation;
  uint64_t run;
  // The header of format 1.0 ends here.
  int64_t last_correlation;
  uint32_t traits;
  uint32_t step_marks;
  uint32_t step_tid;
};
static_assert(sizeof(StoredHeader) == kHeaderBytes);
static_assert(offsetof(StoredHeader, signature) == kSignatureOffset);

constexpr size_t kCheckedFrom = offsetof(StoredHeader, major_version);
// All versions agree on the fields before this offset.
constexpr size_t kCommonBytes = offsetof(StoredHeader, content);
constexpr size_t kMinHeaderBytes = offsetof(StoredHeader, last_correlation);

// 32-bit FNV-1a: zstd checksums its data frames, but not skippable ones.
uint32_t Checksum(absl::string_view header) {
  uint32_t hash = 2166136261U;
  for (const char byte : header.substr(kCheckedFrom)) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 16777619U;
  }
  return hash;
}

void StoreHeader(const Header& header, size_t compressed_bytes,
                 size_t raw_bytes, char* out) {
  StoredHeader stored = {
      .magic = kSkippableMagic,
      .bytes_that_follow = kHeaderBytes - kSignatureOffset,
      .signature = "GPUPROF",
      .checksum = 0,
      .major_version = kMajorVersion,
      .minor_version = kMinorVersion,
      .content = static_cast<uint32_t>(header.content),
      .compressed_bytes = static_cast<uint32_t>(compressed_bytes),
      .raw_bytes = static_cast<uint32_t>(raw_bytes),
      .trace_id = header.trace_id,
      .sequence = header.sequence,
      .first_ns = header.bounds.first_ns,
      .last_ns = header.bounds.last_ns,
      .first_correlation = header.bounds.first_correlation,
      .run = header.run,
      .last_correlation = header.bounds.last_correlation,
      .traits = header.bounds.traits,
      .step_marks = header.bounds.step_marks,
      .step_tid = header.bounds.step_tid};
  stored.checksum =
      Checksum({reinterpret_cast<const char*>(&stored), sizeof(stored)});
  std::memcpy(out, &stored, sizeof(stored));
}

// Returns a default Header if the file does not begin with a valid one.
Header FirstHeaderOf(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {};
  std::array<char, kMaxHeaderBytes> start = {};
  const ssize_t size = pread(file, start.data(), start.size(), 0);
  close(file);
  const absl::StatusOr<Header> header = ParseHeader(
      {start.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
  return header.value_or(Header());
}

}  // namespace

absl::StatusOr<Header> ParseHeader(absl::string_view bytes) {
  if (bytes.size() < kCommonBytes) return absl::OutOfRangeError("cut short");
  StoredHeader stored = {};
  std::memcpy(&stored, bytes.data(), std::min(bytes.size(), sizeof(stored)));
  const size_t size = size_t{stored.bytes_that_follow} + kSignatureOffset;
  if (stored.magic != kSkippableMagic || size < kCommonBytes ||
      size > kMaxHeaderBytes ||
      bytes.substr(kSignatureOffset, kSignature.size()) != kSignature) {
    return absl::DataLossError("no chunk header");
  }
  if (bytes.size() < size) return absl::OutOfRangeError("cut short");
  if (stored.checksum != Checksum(bytes.substr(0, size))) {
    return absl::DataLossError("damaged chunk header");
  }
  if (stored.major_version > kMajorVersion) {
    return absl::UnimplementedError(absl::StrCat(
        "the file has format version ", int{stored.major_version}, ".",
        int{stored.minor_version}, ", and this gpuprof reads up to version ",
        kMajorVersion, "; use a newer gpuprof"));
  }
  if (size < kMinHeaderBytes) return absl::DataLossError("short chunk header");
  // The fields that an older header lacks are zero.
  if (size < kHeaderBytes) {
    stored = {};
    std::memcpy(&stored, bytes.data(), kMinHeaderBytes);
  }
  return Header{.content = static_cast<Content>(stored.content),
                .trace_id = stored.trace_id,
                .sequence = stored.sequence,
                .bounds = {stored.first_ns, stored.last_ns,
                           stored.first_correlation, stored.last_correlation,
                           stored.traits, stored.step_marks, stored.step_tid},
                .run = stored.run,
                .header_bytes = static_cast<uint32_t>(size),
                .compressed_bytes = stored.compressed_bytes,
                .raw_bytes = stored.raw_bytes,
                .minor_version = stored.minor_version};
}

size_t ForEachChunkIn(
    absl::string_view bytes,
    absl::FunctionRef<void(const Header&, absl::string_view)> visit) {
  size_t end = 0;
  for (size_t at = kSignatureOffset;
       (at = bytes.find(kSignature, at)) != absl::string_view::npos; ++at) {
    const absl::string_view rest = bytes.substr(at - kSignatureOffset);
    const absl::StatusOr<Header> header = ParseHeader(rest);
    if (!header.ok()) continue;
    const size_t size = size_t{header->header_bytes} + header->compressed_bytes;
    if (size > rest.size()) break;
    visit(*header, rest.substr(0, size));
    end = at - kSignatureOffset + size;
    at += size - 1;
  }
  return end;
}

uint64_t RunIdOfFile(const std::string& path) {
  return FirstHeaderOf(path).run;
}

uint64_t TraceIdOfFile(const std::string& path) {
  return FirstHeaderOf(path).trace_id;
}

absl::Status CheckSizes(const Header& header) {
  return header.raw_bytes > kMaxChunkBytes ||
                 header.compressed_bytes > ZSTD_compressBound(kMaxChunkBytes)
             ? absl::DataLossError("the chunk is over the limit of 64 MiB")
             : absl::OkStatus();
}

void FramePacker::Free::operator()(ZSTD_CCtx* context) const {
  ZSTD_freeCCtx(context);
}

absl::StatusOr<absl::string_view> FramePacker::Pack(const Header& header,
                                                    absl::string_view chunk) {
  if (chunk.size() > kMaxChunkBytes) {
    return absl::ResourceExhaustedError("a chunk is over the size limit");
  }
  if (context_ == nullptr) {
    context_.reset(ZSTD_createCCtx());
    if (context_ == nullptr) {
      return absl::ResourceExhaustedError("out of memory");
    }
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
    // Short matches in timestamps are coincidences. Looking for them costs time
    // and saves no space.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }
  frames_.resize(std::max(frames_.size(),
                          kHeaderBytes + ZSTD_compressBound(chunk.size())));
  const size_t size =
      ZSTD_compress2(context_.get(), &frames_[kHeaderBytes],
                     frames_.size() - kHeaderBytes, chunk.data(), chunk.size());
  if (ZSTD_isError(size) != 0) {
    return absl::InternalError(absl::StrCat("zstd: ", ZSTD_getErrorName(size)));
  }
  StoreHeader(header, size, chunk.size(), frames_.data());
  return absl::string_view(frames_.data(), kHeaderBytes + size);
}

void FrameUnpacker::Free::operator()(ZSTD_DCtx* context) const {
  ZSTD_freeDCtx(context);
}

absl::StatusOr<absl::string_view> FrameUnpacker::Unpack(
    const Header& header, absl::string_view compressed) {
  absl::Status status = CheckSizes(header);
  if (!status.ok()) return status;
  if (context_ == nullptr) context_.reset(ZSTD_createDCtx());
  if (context_ == nullptr) return absl::ResourceExhaustedError("out of memory");
  chunk_.resize(header.raw_bytes);
  const size_t size =
      ZSTD_decompressDCtx(context_.get(), chunk_.data(), chunk_.size(),
                          compressed.data(), compressed.size());
  if (ZSTD_isError(size) != 0) {
    return absl::DataLossError(ZSTD_getErrorName(size));
  }
  if (size != chunk_.size()) return absl::DataLossError("wrong chunk size");
  return absl::string_view(chunk_);
}

}  // namespace gpuprof::format
