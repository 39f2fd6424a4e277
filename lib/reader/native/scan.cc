// Lists the chunks (self-contained blocks) of a .gpuprof file by stepping from
// one chunk header to the next. After damaged bytes, it resynchronizes by
// searching for the signature that every header contains.
#include "reader/native/scan.h"

#include "absl/strings/match.h"
#include "common/format/file_names.h"
#include "reader/io/decompressing_input.h"

namespace gpuprof::reader::native {
namespace {

using format::kSignature;
using format::kSignatureOffset;

bool BeginsWithSignature(const InputFile& file) {
  return file.Read(kSignatureOffset, kSignature.size()) == kSignature;
}

// Tries the current header size first. A later version may write more.
absl::StatusOr<format::Header> ReadHeader(const InputFile& file,
                                          uint64_t offset) {
  absl::StatusOr<format::Header> header =
      format::ParseHeader(file.Read(offset, format::kHeaderBytes));
  if (!absl::IsOutOfRange(header.status())) return header;
  return format::ParseHeader(file.Read(offset, format::kMaxHeaderBytes));
}

// Returns the offset of the first undamaged header at or after `from`, or the
// size of the file if there is none.
uint64_t FindHeader(const InputFile& file, uint64_t from) {
  constexpr uint64_t kBlockBytes = uint64_t{64} << 10;
  for (; from < file.size(); from += kBlockBytes) {
    const std::string block =
        file.Read(from + kSignatureOffset, kBlockBytes + kSignature.size() - 1);
    for (size_t pos = 0;
         (pos = block.find(kSignature.data(), pos, kSignature.size())) !=
         std::string::npos;
         ++pos) {
      if (!absl::IsDataLoss(ReadHeader(file, from + pos).status())) {
        return from + pos;
      }
    }
  }
  return file.size();
}

// Returns the offset at which the next header is expected. If bytes were lost
// from the chunk, its declared end can coincide with the end of the file and
// hide later chunks, so in that case its data is searched for a header.
uint64_t ChunkEnd(const ChunkRef& chunk, const InputFile& file) {
  const uint64_t end = chunk.offset + chunk.header.compressed_bytes;
  return end == file.size() ? FindHeader(file, chunk.offset) : end;
}

bool IsNextChunk(const format::Header& next, const format::Header& last) {
  return next.trace_id == last.trace_id && next.sequence == last.sequence + 1;
}

// Explains why no chunk was found in the file.
absl::Status NotATraceError(const InputFile& file) {
  if (file.size() == 0) return absl::InvalidArgumentError("the file is empty");
  if (BeginsWithSignature(file)) {
    return absl::InvalidArgumentError(
        "the trace is cut off or damaged in its first chunk");
  }
  return absl::InvalidArgumentError(
      "the file is not a gpuprof trace, a trace from PyTorch, Chrome, Nsight "
      "Systems, Nsight Compute, nvprof, rocprofv3, JAX or TensorFlow, or a "
      "log from MLPerf, nvidia-smi or dcgmi");
}

}  // namespace

bool MayBeTrace(const std::string& path) {
  return absl::EndsWith(path, format::kFileEnding) || HasSignature(path);
}

bool HasSignature(const std::string& path) {
  DecompressingInput input(path);
  const absl::string_view start =
      input.Read(kSignatureOffset + kSignature.size());
  return absl::ClippedSubstr(start, kSignatureOffset) == kSignature;
}

absl::StatusOr<Scan> ScanFile(const SeekableFile& source, uint64_t from) {
  const absl::StatusOr<InputFile> file = InputFile::Open(source.path);
  if (!file.ok()) return file.status();
  // `source.path` may be a copy of a file that has changed since.
  if (!absl::EndsWith(source.name, format::kFileEnding) &&
      !HasSignature(source.path)) {
    return NotATraceError(*file);
  }

  Scan scan;
  // Where to search for a header after damage. This is the start of the
  // previous chunk's data and not its end, because that chunk may have lost
  // bytes.
  uint64_t search_from = from;
  for (uint64_t offset = from; offset < file->size();) {
    const absl::StatusOr<format::Header> header = ReadHeader(*file, offset);
    if (absl::IsUnimplemented(header.status())) return header.status();
    if (header.ok() && !scan.chunks.empty() &&
        !IsNextChunk(*header, scan.chunks.back().header)) {
      // If the previous chunk lost bytes, its declared end can coincide with a
      // later header. Look for a header that was jumped over.
      if (const uint64_t inside = FindHeader(*file, search_from);
          inside < offset) {
        offset = search_from = inside;
        continue;
      }
    }
    if (header.ok()) {
      const uint64_t body = offset + header->header_bytes;
      if (header->compressed_bytes <= file->size() - body) {
        scan.chunks.push_back({*header, body});
        search_from = body;
        offset = ChunkEnd(scan.chunks.back(), *file);
        continue;
      }
    }
    // The header is invalid, or its chunk runs past the end of the file.
    uint64_t next = FindHeader(*file, search_from);
    if (next == offset) next = FindHeader(*file, offset + 1);
    // An incomplete chunk with no header after it is truncation. Anything else
    // that is skipped is damage.
    if (next == file->size() && !absl::IsDataLoss(header.status())) {
      scan.truncated = true;
    } else if (next > offset) {
      scan.damaged_bytes += next - offset;
    }
    offset = search_from = next;
  }
  if (scan.chunks.empty()) return NotATraceError(*file);
  return scan;
}

}  // namespace gpuprof::reader::native
