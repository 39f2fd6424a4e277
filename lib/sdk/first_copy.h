// A program may link another copy of libgpuprof.so than `gpuprof run` names.
// The one that was loaded first serves all, so that there is one trace.
#ifndef GPUPROF_LIB_SDK_FIRST_COPY_H_
#define GPUPROF_LIB_SDK_FIRST_COPY_H_

#include <string>

#include "base/loaded_objects.h"
#include "base/tool_variables.h"

namespace gpuprof::sdk {

// Set when the library is loaded.
inline constinit bool is_first_copy = true;

// Empty if this copy is the first.
inline std::string PathOfEarlierCopy() {
  const auto first = base::FirstCopyOfGpuprof();
  return !first ||
                 first->Holds(reinterpret_cast<const void*>(&PathOfEarlierCopy))
             ? ""
             : first->path();
}

}  // namespace gpuprof::sdk

#endif  // GPUPROF_LIB_SDK_FIRST_COPY_H_
