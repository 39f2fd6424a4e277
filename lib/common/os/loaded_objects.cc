#include "common/os/loaded_objects.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "common/os/fork_guard.h"
#include "common/format/file_names.h"

namespace gpuprof::common {
namespace {

const char* At(uintptr_t address) {
  return reinterpret_cast<const char*>(address);  // NOLINT(*-no-int-to-ptr)
}

}  // namespace

absl::string_view LoadedObject::BytesOf(const Segment& segment) const {
  return {At(bias() + segment.p_vaddr), segment.p_filesz};
}

absl::string_view LoadedObject::FileName() const {
  const absl::string_view whole = path();
  return format::FileName(whole);
}

absl::string_view LoadedObject::AbsolutePath(PathBuffer& buffer) const {
  const int error = errno;
  const char* found =
      realpath(is_program() ? "/proc/self/exe" : path(), buffer.data());
  errno = error;
  return found != nullptr ? found : path();
}

LoadedObject::Extent LoadedObject::extent() const {
  Extent all;
  for (const Segment& segment : segments()) {
    if (segment.p_type != PT_LOAD) continue;
    all.begin = std::min(all.begin, bias() + segment.p_vaddr);
    all.end = std::max(all.end, bias() + segment.p_vaddr + segment.p_memsz);
  }
  return all;
}

size_t LoadedObject::ThreadLocalBytes() const {
  for (const Segment& segment : segments()) {
    if (segment.p_type == PT_TLS) return segment.p_memsz;
  }
  return 0;
}

absl::string_view BuildIdIn(absl::string_view notes, size_t alignment) {
  const size_t grain = alignment == 8 ? 8 : 4;
  const auto padded = [grain](size_t size) {
    return (size + grain - 1) / grain * grain;
  };
  for (ElfW(Nhdr) note = {}; notes.size() >= sizeof(note);) {
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t start = padded(sizeof(note) + note.n_namesz);
    const size_t end = padded(start + note.n_descsz);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.substr(sizeof(note), 3) == "GNU") {
      return notes.substr(start, note.n_descsz);
    }
    notes.remove_prefix(std::min(end, notes.size()));
  }
  return "";
}

absl::string_view LoadedObject::BuildId() const {
  for (const Segment& segment : segments()) {
    if (segment.p_type != PT_NOTE) continue;
    const absl::string_view id = BuildIdIn(BytesOf(segment), segment.p_align);
    if (!id.empty()) return id;
  }
  return "";
}

bool LoadedObject::Mentions(absl::string_view symbol) const {
  uintptr_t strings = 0;
  size_t size = 0;
  for (const Segment& segment : segments()) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry =
             reinterpret_cast<const ElfW(Dyn)*>(BytesOf(segment).data());
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
  }
  // The loader adds the bias only where the table is writable.
  if (!Holds(At(strings))) strings += bias();
  return size != 0 && Holds(At(strings)) &&
         memmem(At(strings), size, symbol.data(), symbol.size()) != nullptr;
}

void LoadedObject::ForEachDataSegment(
    absl::FunctionRef<void(absl::string_view)> visit) const {
  for (const Segment& segment : segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) {
      visit(BytesOf(segment));
    }
  }
}

void ForEachLoadedObject(absl::FunctionRef<void(const LoadedObject&)> visit) {
  // A child would inherit the loader's lock, and wait for it in dlopen.
  HoldOffForks();
  const absl::Cleanup allow = [] { AllowForks(); };
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        (*static_cast<decltype(visit)*>(data))(LoadedObject(*info));
        return 0;
      },
      &visit);
}

std::optional<LoadedObject> FindLoadedObject(
    absl::FunctionRef<bool(const LoadedObject&)> matches) {
  std::optional<LoadedObject> found;
  ForEachLoadedObject([&](const LoadedObject& object) {
    if (!found && matches(object)) found = object;
  });
  return found;
}

std::optional<LoadedObject> ObjectWith(const void* address) {
  return FindLoadedObject(
      [address](const LoadedObject& object) { return object.Holds(address); });
}

bool HasLibrary(absl::string_view prefix) {
  return FindLoadedObject([prefix](const LoadedObject& object) {
           return object.FileName().substr(0, prefix.size()) == prefix;
         })
      .has_value();
}

}  // namespace gpuprof::common
