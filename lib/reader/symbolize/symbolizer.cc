#include "reader/symbolize/symbolizer.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"

namespace gpuprof::reader {
namespace {

// A trace may name any number of files, and each stays open.
constexpr size_t kMaxBinaries = 256;

}  // namespace

std::string UnnamedIn(absl::string_view binary) {
  return binary.empty()
             ? "(unknown code)"
             : absl::StrCat("(unnamed in ", format::FileName(binary), ")");
}

Symbolizer::Known& Symbolizer::Open(absl::string_view path,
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

std::vector<SourcePlace> Symbolizer::At(absl::string_view path,
                                        absl::string_view build_id,
                                        uint64_t address) {
  const std::scoped_lock lock(mutex_);
  Known& known = Open(path, build_id);
  std::vector<SourcePlace>& places = known.places[address];
  if (!places.empty()) return places;
  if (known.binary != nullptr) {
    places = known.binary->PlacesAt(address);
  } else {
    places = {{absl::StartsWith(path, "/")
                   ? absl::StrCat("(in ", format::FileName(path), ", ",
                                  Binary::WhyNotOpened(), ")")
                   : ""}};
  }
  for (SourcePlace& place : places) {
    if (place.function.empty()) place.function = UnnamedIn(path);
    if (place.has_source) continue;
    place.line =
        absl::StrCat(format::FileName(path), "+0x", absl::Hex(address));
  }
  return places;
}

std::string Symbolizer::Describe(const format::Label& label) {
  if (label.file.empty()) return "";
  if (label.line != 0) {
    return absl::StrCat(format::FileName(label.file), ":", label.line);
  }
  // GCC gives its calls into OpenMP the line of whatever came before.
  if (label.origin == format::LabelOrigin::kOpenMp) {
    const std::scoped_lock lock(mutex_);
    Binary* binary = Open(label.file, label.build_id).binary.get();
    std::string offset =
        binary == nullptr ? "" : binary->OffsetInGccCode(label.address);
    if (!offset.empty()) return offset;
  }
  return At(label.file, label.build_id, label.address).back().line;
}

}  // namespace gpuprof::reader
