// A program may link another copy of libgpuprof.so than `gpuprof run` names.
// The one that was loaded first serves all, so that there is one trace.
#ifndef GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_
#define GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_

#include <string>

#include "common/os/loaded_objects.h"
#include "common/os/injection_variables.h"

namespace gpuprof::session {

// Set when the library is loaded.
inline constinit bool is_first_copy = true;

// Empty if this copy is the first.
inline std::string PathOfEarlierCopy() {
  const auto first = common::FirstCopyOfGpuprof();
  return !first ||
                 first->Holds(reinterpret_cast<const void*>(&PathOfEarlierCopy))
             ? ""
             : first->path();
}

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_
