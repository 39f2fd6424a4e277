// The native hooks that record PyTorch's operators and modules. They are built
// without PyTorch's headers, so that one binary serves every version.
// gpuprof/torch/_layout.py measures where the installed version keeps the
// fields that they read.
#ifndef GPUPROF_BINDINGS_PYTHON_PYTORCH_H_
#define GPUPROF_BINDINGS_PYTHON_PYTORCH_H_

#include <nanobind/nanobind.h>

#include <cstdint>

namespace gpuprof::python {

// While this is set, the thread's operators and modules are not recorded. It is
// set while torch.compile runs them on fake tensors.
inline thread_local bool ignores_pytorch = false;

// Functions of libtorch_cpu.so. They are null until Python has called
// _core.load_torch().
struct TorchFunctions {
  // at::sequence_number::peek: the number of the thread's next autograd node.
  uint64_t (*next_sequence_number)() = nullptr;
  // at::RecordFunction::currentThreadId: PyTorch's own id for the thread.
  uint64_t (*thread_id)() = nullptr;
};
inline TorchFunctions torch_functions;

// Returns the name id of the scope "MODULE backward" for the module that
// created an autograd node, or zero. Does not need the GIL.
uint32_t BackwardScopeOf(uint64_t thread_id, uint64_t sequence_number);

// These add their functions to the module gpuprof._core.
void AddTorchOperators(nanobind::module_& module);
void AddTorchModules(nanobind::module_& module);

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_PYTORCH_H_
