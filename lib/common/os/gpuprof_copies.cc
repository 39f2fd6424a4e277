// Recognizes a shared copy of gpuprof by its file name, and a static copy by
// its ELF note.
#include "common/os/gpuprof_copies.h"

#include "absl/strings/match.h"
#include "common/format/file_names.h"

namespace gpuprof::common {

bool IsGpuprof(absl::string_view path) {
  return absl::StartsWith(format::FileName(path), "libgpuprof.so");
}

absl::string_view StaticLinkNote(const LoadedObject& object) {
  return object.Note("gpuprof", 1);
}

bool IsLinkedStatically() {
  static const bool kIsStatic = [] {
    const auto own =
        ObjectContaining(reinterpret_cast<const void*>(&IsLinkedStatically));
    return own && !StaticLinkNote(*own).empty();
  }();
  return kIsStatic;
}

std::optional<LoadedObject> FirstCopyOfGpuprof() {
  return FindLoadedObject([](const LoadedObject& object) {
    return IsGpuprof(object.path()) || !StaticLinkNote(object).empty();
  });
}

}  // namespace gpuprof::common
