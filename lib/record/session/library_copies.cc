// Finds the copy of gpuprof that was loaded first, and its entry points.
#include "record/session/library_copies.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstring>

#include "common/options/options.h"
#include "common/os/gpuprof_copies.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/notice.h"

namespace gpuprof::session {

std::optional<common::LoadedObject> EarlierCopy() {
  const auto first = common::FirstCopyOfGpuprof();
  if (first && first->Contains(reinterpret_cast<const void*>(&EarlierCopy))) {
    return std::nullopt;
  }
  return first;
}

namespace {

using FindEntryPoint = decltype(&gpuprof_detail_find_entry_point);

// Returns the function to which the ELF note of a static copy points, or null
// for a shared copy.
FindEntryPoint FinderOf(const common::LoadedObject& copy) {
  const absl::string_view note = common::StaticLinkNote(copy);
  int32_t offset = 0;
  if (note.size() != sizeof(offset)) return nullptr;
  std::memcpy(&offset, note.data(), sizeof(offset));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<FindEntryPoint>(
      reinterpret_cast<intptr_t>(note.data()) + offset);
}

}  // namespace

void SetUpEarlierStaticCopy() {
  const std::optional<common::LoadedObject> first = EarlierCopy();
  // Every lookup runs the setup first, whatever the name.
  if (const FindEntryPoint find = first ? FinderOf(*first) : nullptr) find("");
}

void* FindInEarlierCopy(const char* name) {
  const std::optional<common::LoadedObject> first = EarlierCopy();
  if (!first) return nullptr;
  if (const FindEntryPoint find = FinderOf(*first)) return find(name);
  void* copy = dlopen(first->path(), RTLD_LAZY | RTLD_NOLOAD);
  return copy == nullptr ? nullptr : dlsym(copy, name);
}

void WarnIfScopesMissFirstCopy() {
  const std::optional<common::LoadedObject> first = EarlierCopy();
  const bool is_static = common::IsLinkedStatically();
  // Every binary with scopes reads gpuprof_detail_window. If the first copy
  // exports it globally, this copy's own reference leads there too.
  if (!first || (!is_static && common::StaticLinkNote(*first).empty()) ||
      first->Contains(&gpuprof_detail_window)) {
    return;
  }
  const auto has_scopes = [&](const common::LoadedObject& object) {
    return !common::IsGpuprof(object.path()) &&
           object.bias() != first->bias() &&
           object.HasSymbol("gpuprof_detail_window");
  };
  if (!common::FindLoadedObject(has_scopes)) return;
  Options options;
  recorder::SetUpNotices(common::ReadOptions({}, options).ok() &&
                         options.quiet);
  recorder::NoticeOnce(first->is_program()
                           ? "the scopes of shared libraries are not recorded, "
                             "because the program links "
                             "libgpuprof.a and does not export it; link the "
                             "program with -rdynamic"
                           : "the process has two copies of gpuprof, and the "
                             "scopes of the second are not "
                             "in the first one's trace; link shared libraries "
                             "with libgpuprof.so, not libgpuprof.a");
}

}  // namespace gpuprof::session
