#include "reader/native/scan.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/format/file_names.h"
#include "reader/io/unpacking_input.h"

namespace gpuprof::reader::native {
namespace {

using format::kSignature;
using format::kSignatureOffset;

bool BeginsWithSignature(const InputFile& file) {
  return file.Read(kSignatureOffset, kSignature.size()) == kSignature;
}

absl::StatusOr<format::Header> HeaderAt(const InputFile& file,
                                        uint64_t offset) {
  absl::StatusOr<format::Header> header =
      format::ParseHeader(file.Read(offset, format::kHeaderBytes));
  if (!absl::IsOutOfRange(header.status())) return header;
  return format::ParseHeader(file.Read(offset, format::kMaxHeaderBytes));
}

// Returns the file's size if there is none.
uint64_t NextHeader(const InputFile& file, uint64_t from) {
  constexpr uint64_t kStep = uint64_t{64} << 10;
  for (; from < file.size(); from += kStep) {
    const std::string window =
        file.Read(from + kSignatureOffset, kStep + kSignature.size() - 1);
    for (size_t at = 0;
         (at = window.find(kSignature.data(), at, kSignature.size())) !=
         std::string::npos;
         ++at) {
      if (!absl::IsDataLoss(HeaderAt(file, from + at).status())) {
        return from + at;
      }
    }
  }
  return file.size();
}

// A chunk that lacks bytes can seem to end just where the file does.
uint64_t EndOf(const ChunkRef& chunk, const InputFile& file) {
  const uint64_t end = chunk.offset + chunk.header.compressed_bytes;
  return end == file.size() ? NextHeader(file, chunk.offset) : end;
}

bool Follows(const format::Header& next, const format::Header& last) {
  return next.trace_id == last.trace_id && next.sequence == last.sequence + 1;
}

absl::Status WhyNoTrace(const InputFile& file) {
  const auto because = absl::InvalidArgumentError;
  if (file.size() == 0) return because("the file is empty");
  if (BeginsWithSignature(file)) {
    return because("the trace is cut off or damaged in its first chunk");
  }
  return because(
      "it is not a gpuprof trace, nor one of PyTorch, Chrome, Nsight Systems "
      "or Compute, "
      "nvprof, JAX or TensorFlow, nor a log of MLPerf, nvidia-smi or dcgmi");
}

}  // namespace

bool MayBeTrace(const std::string& path) {
  return absl::EndsWith(path, format::kFileEnding) || HasSignature(path);
}

bool HasSignature(const std::string& path) {
  UnpackingInput input(path);
  const absl::string_view start =
      input.Read(kSignatureOffset + kSignature.size());
  return absl::ClippedSubstr(start, kSignatureOffset) == kSignature;
}

absl::StatusOr<Scan> ScanFile(const PlainFile& plain, uint64_t from) {
  const absl::StatusOr<InputFile> file = InputFile::Open(plain.path);
  if (!file.ok()) return file.status();
  if (!MayBeTrace(plain.name)) return WhyNoTrace(*file);

  Scan scan;
  // Where to look again after damage. That is inside the last chunk, because
  // bytes may be missing from it.
  uint64_t search_from = from;
  for (uint64_t offset = from; offset < file->size();) {
    const absl::StatusOr<format::Header> header = HeaderAt(*file, offset);
    if (absl::IsUnimplemented(header.status())) return header.status();
    if (header.ok() && !scan.chunks.empty() &&
        !Follows(*header, scan.chunks.back().header)) {
      // A chunk that lacks bytes can seem to end just where a later one does.
      if (const uint64_t inside = NextHeader(*file, search_from);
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
        offset = EndOf(scan.chunks.back(), *file);
        continue;
      }
    }
    uint64_t next = NextHeader(*file, search_from);
    if (next == offset) next = NextHeader(*file, offset + 1);
    if (next == file->size() && !absl::IsDataLoss(header.status())) {
      scan.torn = true;
    } else if (next > offset) {
      scan.damaged_bytes += next - offset;
    }
    offset = next;
    search_from = next;
  }
  if (scan.chunks.empty()) return WhyNoTrace(*file);
  return scan;
}

}  // namespace gpuprof::reader::native
