// Handles two copies of libgpuprof.so in one process, as when the program links
// a different copy than `gpuprof run` loads. The copy that was loaded first
// does all the work, so that there is a single trace.
#ifndef GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_
#define GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_

#include <string>

#include "common/os/injection_variables.h"
#include "common/os/loaded_objects.h"

namespace gpuprof::session {

// Whether this copy was loaded first. process_hooks.cc sets it at load time.
inline constinit bool is_first_copy = true;

// Returns the path of the copy that was loaded first, or "" if this is that
// copy.
inline std::string PathOfEarlierCopy() {
  const auto first = common::FirstCopyOfGpuprof();
  return !first || first->Contains(
                       reinterpret_cast<const void*>(&PathOfEarlierCopy))
             ? ""
             : first->path();
}

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_
