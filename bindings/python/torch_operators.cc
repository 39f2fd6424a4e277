// Records PyTorch's operators, autograd nodes and record_function() blocks
// through global RecordFunction callbacks (ATen/record_function.h). PyTorch
// calls them on every thread, usually without the GIL.
#include <dlfcn.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "gpuprof/gpuprof.hpp"
#include "pytorch.h"
#include "torch_scopes.h"

namespace gpuprof::python {
namespace {

namespace nb = nanobind;

// What a start callback leaves for its end callback. PyTorch deletes it through
// the virtual destructor.
struct ObserverContext {
  virtual ~ObserverContext() = default;
};
using Context = std::unique_ptr<ObserverContext>;

// The span of a module or an annotation, which may end on another thread.
struct OpenSpan : ObserverContext {
  explicit OpenSpan(gpuprof_span begun) : span(begun) {}
  gpuprof_span span;
};

// The scopes of a thread's running operators. An ObserverContext would cost an
// allocation for each.
struct OpenOperators {
  struct Operator {
    const void* call;
    gpuprof_scope scope;
  };
  size_t count;
  std::array<Operator, 256> stack;
};
thread_local OpenOperators open_operators;

// `call` is an at::RecordFunction.
using StartCallback = Context (*)(const void* call);

// The values of at::RecordScope that gpuprof records.
enum RecordScope : uint8_t {
  kFunction = 0,
  kBackwardFunction = 1,
  kTorchScriptFunction = 2,
  kUserScope = 7
};

// at::RecordFunctionCallback.
struct Callback {
  StartCallback start;
  void (*end)(const void* call, ObserverContext* context);
  double sampling_probability = 1;
  // A flag for each RecordScope, and then needs_inputs, needs_outputs and
  // needs_ids. PyTorch reads only as many as it has.
  std::array<bool, 40> flags = {};
};

// These are set before the first callback is added.
struct {
  uint64_t (*add_callback)(Callback) = nullptr;
  void (*remove_callback)(uint64_t) = nullptr;
  const char* (*name)(const void* call) = nullptr;
  bool (*is_async)(const void* call) = nullptr;
  size_t scope_count = 0;  // RecordScope::NUM_SCOPES.
  // Offsets of the fields of at::RecordFunction.
  size_t inputs = 0;
  size_t sequence_number = 0;
  size_t forward_thread_id = 0;
  // Never freed, because other threads may run operators during exit.
  TensorLayout* tensors = nullptr;
} torch;

// The Python function that inspects this thread's operators for _layout.py.
thread_local PyObject* probe = nullptr;

bool IsWanted() { return GPUPROF_DETAIL_WANTED() && !ignores_pytorch; }

Context Keep(gpuprof_span span) {
  return Context(span == 0 ? nullptr : new (std::nothrow) OpenSpan(span));
}

// An operator that ends on another thread is not found here. Its scope then
// ends with the scope around it.
void OnEnd(const void* call, ObserverContext* context) {
  OpenOperators& open = open_operators;
  for (size_t i = open.count; i-- > 0;) {
    if (open.stack[i].call != call) continue;
    open.count = i;
    gpuprof_scope_end(open.stack[i].scope);
    break;
  }
  if (context != nullptr) {
    gpuprof_span_end(static_cast<OpenSpan*>(context)->span);
  }
}

template <bool kWithShapes>
void BeginOperator(const void* call) {
  if (torch.is_async(call)) return;
  const gpuprof_scope scope =
      kWithShapes ? BeginOperatorScope(
                        torch.name(call), torch.tensors,
                        {ReadField<const TorchValue*>(call, torch.inputs),
                         ReadField<size_t>(call, torch.inputs + sizeof(void*))})
                  : BeginOperatorScope(torch.name(call), nullptr, {});
  if (scope == 0) return;
  OpenOperators& open = open_operators;
  // Operators that have ended on other threads can fill the stack.
  if (open.count == open.stack.size()) {
    std::shift_left(open.stack.begin(), open.stack.end(), 1);
    --open.count;
  }
  open.stack[open.count++] = {call, scope};
}

template <bool kWithShapes>
Context OnOperator(const void* call) {
  if (IsWanted()) BeginOperator<kWithShapes>(call);
  return nullptr;
}

// Begins the scope of the module that created the node, and inside it that of
// the node.
template <bool kWithNode, bool kWithShapes>
Context OnAutogradNode(const void* call) {
  if (!IsWanted()) return nullptr;
  const uint32_t name =
      torch.sequence_number == 0
          ? 0
          : BackwardScopeOf(ReadField<uint64_t>(call, torch.forward_thread_id),
                            ReadField<uint64_t>(call, torch.sequence_number));
  const gpuprof_span outer = name == 0 ? 0 : gpuprof_detail_span(name, nullptr);
  if (kWithNode) BeginOperator<kWithShapes>(call);
  return Keep(outer);
}

// gpuprof has scopes of its own for the optimizer, the data loader and the
// asynchronous operations of torch.distributed.
Context OnAnnotation(const void* call) {
  if (!IsWanted() || torch.is_async(call)) return nullptr;
  const std::string_view name = torch.name(call);
  if (name.starts_with("Optimizer.step#") ||
      name.starts_with("enumerate(DataLoader)#")) {
    return nullptr;
  }
  const gpuprof_event event = {name.data(),       name.size(), nullptr, 0,
                               "user_annotation", nullptr,     0,       0};
  return Keep(gpuprof_span_begin_event(&event));
}

Context OnProbe(const void* call) {
  if (probe == nullptr) return nullptr;
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject* const result = PyObject_CallFunction(
      probe, "sKK", torch.name(call), reinterpret_cast<uint64_t>(call),
      torch_functions.thread_id());
  if (result == nullptr) PyErr_Clear();
  Py_XDECREF(result);
  PyGILState_Release(state);
  return nullptr;
}

uint64_t AddCallback(StartCallback start,
                     std::initializer_list<RecordScope> scopes,
                     bool needs_inputs) {
  Callback callback = {start, OnEnd};
  for (const RecordScope scope : scopes) callback.flags.at(scope) = true;
  callback.flags.at(torch.scope_count) = needs_inputs;
  return torch.add_callback(callback);
}

// Returns the handles of the callbacks.
std::vector<uint64_t> AddCallbacks(bool operators, bool shapes) {
  if (!operators) {
    return {AddCallback(OnAutogradNode<false, false>, {kBackwardFunction},
                        /*needs_inputs=*/false)};
  }
  return {AddCallback(shapes ? OnOperator<true> : OnOperator<false>,
                      {kFunction, kTorchScriptFunction}, shapes),
          AddCallback(
              shapes ? OnAutogradNode<true, true> : OnAutogradNode<true, false>,
              {kBackwardFunction}, shapes),
          AddCallback(OnAnnotation, {kUserScope}, /*needs_inputs=*/false)};
}

// Finds PyTorch's functions, and returns the address of its undefined tensor.
uintptr_t LoadTorch(size_t scope_count) {
  void* const library = dlopen("libtorch_cpu.so", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) throw std::runtime_error("it has no libtorch_cpu.so");
  const auto find = [library]<typename T>(const char* symbol, T*& pointer) {
    pointer = reinterpret_cast<T*>(dlsym(library, symbol));
    if (pointer == nullptr) {
      throw std::runtime_error(std::string("it has no symbol ") + symbol);
    }
  };
  torch.scope_count = scope_count;
  find("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
       torch.add_callback);
  find("_ZN2at14removeCallbackEm", torch.remove_callback);
  find("_ZNK2at14RecordFunction4nameEv", torch.name);
  find("_ZNK2at14RecordFunction7isAsyncEv", torch.is_async);
  find("_ZN2at14RecordFunction15currentThreadIdEv", torch_functions.thread_id);
  find("_ZN2at15sequence_number4peekEv", torch_functions.next_sequence_number);
  return reinterpret_cast<uintptr_t>(
      dlsym(library, "_ZN3c1019UndefinedTensorImpl10_singletonE"));
}

// Runs `work`, and calls inspect(name, address, thread id) at the start of each
// operator and autograd node that it runs on this thread.
void Probe(nb::handle work, nb::handle inspect) {
  const uint64_t handle = AddCallback(OnProbe, {kFunction, kBackwardFunction},
                                      /*needs_inputs=*/true);
  probe = inspect.ptr();
  const nb::object result = nb::steal(PyObject_CallNoArgs(work.ptr()));
  probe = nullptr;
  torch.remove_callback(handle);
  if (!result) throw nb::python_error();
}

// Returns fewer bytes, or none, where the memory is not mapped.
nb::bytes ReadMemory(uintptr_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec to = {bytes.data(), size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec from = {reinterpret_cast<void*>(address), size};
  const ssize_t count = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  return nb::bytes(bytes.data(), std::max<ssize_t>(count, 0));
}

}  // namespace

void AddTorchOperators(nb::module_& module) {
  module.def("load_torch", LoadTorch);
  module.def("probe_operators", Probe);
  module.def("read_memory", ReadMemory);
  module.def("set_node_layout", [](size_t sequence_number, size_t thread_id) {
    torch.sequence_number = sequence_number;
    torch.forward_thread_id = thread_id;
  });
  module.def("set_input_layout",
             [](size_t inputs, uint32_t tensor_tag, uint32_t list_tag,
                uint32_t int_tag, uint32_t bool_tag, size_t list_items,
                size_t sizes, size_t dtype, uintptr_t undefined_tensor,
                std::vector<std::string> dtype_names) {
               torch.inputs = inputs;
               const auto* undefined =
                   // NOLINTNEXTLINE(performance-no-int-to-ptr)
                   reinterpret_cast<const void*>(undefined_tensor);
               torch.tensors = new TensorLayout{
                   tensor_tag, list_tag,   int_tag,
                   bool_tag,   list_items, sizes,
                   dtype,      undefined,  std::move(dtype_names)};
             });
  module.def("add_operator_callbacks", AddCallbacks);
  module.def("remove_operator_callback",
             [](uint64_t handle) { torch.remove_callback(handle); });
  module.def("ignore_pytorch", [](bool ignore) { ignores_pytorch = ignore; });
}

}  // namespace gpuprof::python
