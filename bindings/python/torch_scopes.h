// Begins the scope of a PyTorch operator. An operator that a thread has run
// with the same shapes before needs no string to be built, copied or looked up.
#ifndef GPUPROF_BINDINGS_PYTHON_TORCH_SCOPES_H_
#define GPUPROF_BINDINGS_PYTHON_TORCH_SCOPES_H_

#include <span>

#include "gpuprof/gpuprof.h"
#include "torch_inputs.h"

namespace gpuprof::python {

// Returns zero if the scope is not recorded. Without `layout`, the inputs are
// not read. Does not need the GIL, and does not throw.
gpuprof_scope BeginOperatorScope(const char* name, const TensorLayout* layout,
                                 std::span<const TorchValue> inputs);

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_TORCH_SCOPES_H_
