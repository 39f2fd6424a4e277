// Finds gpuprof's own code among the loaded objects. A process may have several
// copies of it, each a libgpuprof.so or a binary that links libgpuprof.a.
#ifndef GPUPROF_LIB_COMMON_OS_GPUPROF_COPIES_H_
#define GPUPROF_LIB_COMMON_OS_GPUPROF_COPIES_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "common/os/loaded_objects.h"

namespace gpuprof::common {

// Whether `path` names a libgpuprof.so.
bool IsGpuprof(absl::string_view path);

// Returns the contents of the ELF note of record/session/static_note.c. They
// are empty unless `object` was linked with libgpuprof.a.
absl::string_view StaticLinkNote(const LoadedObject& object);

// Whether this code was linked from libgpuprof.a.
bool IsLinkedStatically();

// Returns the copy that was loaded first.
std::optional<LoadedObject> FirstCopyOfGpuprof();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_GPUPROF_COPIES_H_
