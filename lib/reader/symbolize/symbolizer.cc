// Turns the code addresses in a trace into functions and source lines. It
// caches the open binaries and the results, and falls back to a placeholder
// name and an offset if a binary or its debug information is missing.
#include "reader/symbolize/symbolizer.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"

namespace gpuprof::reader {
namespace {

// Each cached binary keeps files open, and a trace may refer to any number of
// binaries. The cache is cleared when it exceeds this size.
constexpr size_t kMaxBinaries = 256;

}  // namespace

std::string UnknownFunction(absl::string_view binary) {
  return binary.empty()
             ? "(unknown code)"
             : absl::StrCat("(unnamed in ", format::FileName(binary), ")");
}

Symbolizer::CachedBinary& Symbolizer::Open(absl::string_view path,
                                           absl::string_view build_id) {
  if (binaries_.size() > kMaxBinaries) binaries_.clear();
  const auto [entry, added] =
      binaries_.try_emplace({std::string(path), std::string(build_id)});
  if (added) {
    entry->second.binary =
        Binary::Open(entry->first.first, entry->first.second);
  }
  return entry->second;
}

std::vector<SourceLocation> Symbolizer::Symbolize(absl::string_view path,
                                                  absl::string_view build_id,
                                                  uint64_t address) {
  const std::scoped_lock lock(mutex_);
  CachedBinary& cached = Open(path, build_id);
  std::vector<SourceLocation>& locations = cached.locations[address];
  if (!locations.empty()) return locations;
  if (cached.binary != nullptr) {
    locations = cached.binary->Symbolize(address);
  } else {
    // The binary is missing or was rebuilt. Reports show this text as the
    // function's name, and scripts match it.
    locations = {{absl::StartsWith(path, "/")
                      ? absl::StrCat("(", format::FileName(path),
                                     ": binary missing or rebuilt)")
                      : ""}};
  }
  for (SourceLocation& location : locations) {
    if (location.function.empty()) location.function = UnknownFunction(path);
    if (location.has_source) continue;
    location.line =
        absl::StrCat(format::FileName(path), "+0x", absl::Hex(address));
  }
  return locations;
}

std::string Symbolizer::Describe(const format::Label& label) {
  if (label.file.empty()) return "";
  if (label.line != 0) {
    return absl::StrCat(format::FileName(label.file), ":", label.line);
  }
  // GCC gives its calls of the OpenMP runtime the line number of the preceding
  // code, so an offset is less misleading than the line.
  if (label.origin == format::LabelOrigin::kOpenMp) {
    const std::scoped_lock lock(mutex_);
    Binary* binary = Open(label.file, label.build_id).binary.get();
    std::string offset =
        binary == nullptr ? "" : binary->OffsetInGccCode(label.address);
    if (!offset.empty()) return offset;
  }
  return Symbolize(label.file, label.build_id, label.address).back().line;
}

}  // namespace gpuprof::reader
