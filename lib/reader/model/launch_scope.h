// The scopes that were open when GPU work was launched, or captured into a CUDA
// graph. They outlive the scopes themselves, because the work runs later.
#ifndef GPUPROF_LIB_READER_MODEL_LAUNCH_SCOPE_H_
#define GPUPROF_LIB_READER_MODEL_LAUNCH_SCOPE_H_

#include <memory>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "common/format/arguments.h"

namespace gpuprof::reader {

// One execution of a scope. All work that it launched shares the object.
struct LaunchScope {
  format::NameId name = 0;
  // The innermost PyTorch operator, counting this scope, or kNoId.
  format::NameId op = format::kNoId;
  absl::InlinedVector<format::Argument, 3> arguments;
  std::shared_ptr<const LaunchScope> parent;
};

using LaunchScopes = absl::InlinedVector<const LaunchScope*, 16>;

// Returns `innermost`, which may be null, and its parents.
inline LaunchScopes OutermostFirst(const LaunchScope* innermost) {
  LaunchScopes scopes;
  for (; innermost != nullptr; innermost = innermost->parent.get()) {
    scopes.push_back(innermost);
  }
  absl::c_reverse(scopes);
  return scopes;
}

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_LAUNCH_SCOPE_H_
