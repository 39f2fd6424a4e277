// Records a scope for each call of a torch.nn.Module, and remembers which
// module created each autograd node.
//
// It replaces the slot tp_call of each Module class, through which Python calls
// an object. No attribute of the class changes, so torch.compile, torch.export
// and pickle see the program as it is, and a call runs no extra Python code.
// gpuprof/torch/_modules.py names the modules, and chooses the classes.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <array>
#include <atomic>
#include <string>
#include <unordered_map>

#include "gpuprof/gpuprof.h"
#include "pytorch.h"

namespace gpuprof::python {
namespace {

namespace nb = nanobind;

// The owner of each of the latest autograd nodes. An entry has a name id in its
// low kNameBits, and above them the key that shows whose entry it is.
constexpr int kNameBits = 20;
std::array<std::atomic<uint64_t>, size_t{1} << 18> node_owners;

uint64_t NodeKey(uint64_t thread_id, uint64_t sequence_number) {
  // Each thread numbers its nodes from zero. This sets the threads far apart.
  constexpr uint64_t kThreadStride = 0x9E3779B97F4A7C15;
  return (sequence_number + thread_id * kThreadStride) << kNameBits >>
         kNameBits;
}

// The name ids of a module's two scopes.
struct ModuleScopes {
  uint32_t forward = 0;
  uint32_t backward = 0;
};

// The Python objects are never released, because a module may be running on
// another thread when they are replaced.
struct {
  ternaryfunc original_call = nullptr;  // Python's own slot_tp_call.
  // The callbacks; see _modules.py.
  PyObject* before_model = nullptr;
  PyObject* after_model = nullptr;
  PyObject* name_of = nullptr;
  std::atomic<bool> per_module = false;
  std::atomic<bool> is_paused = false;
  nb::ft_mutex mutex;  // Guards `scopes` in free-threaded Python.
  std::unordered_map<const void*, ModuleScopes>& scopes =
      *new std::unordered_map<const void*, ModuleScopes>;
} modules;

struct ThreadCalls {
  // Attributes the autograd nodes since the last call to the current owner, and
  // those from now on to `next_owner`. Returns the previous owner.
  uint32_t SwitchOwner(uint32_t next_owner) {
    if (torch_functions.next_sequence_number == nullptr) return 0;
    const uint64_t end = torch_functions.next_sequence_number();
    for (; owner != 0 && first_node < end; ++first_node) {
      const uint64_t key = NodeKey(torch_functions.thread_id(), first_node);
      node_owners[key % node_owners.size()].store(key << kNameBits | owner,
                                                  std::memory_order_relaxed);
    }
    first_node = end;
    return std::exchange(owner, next_owner);
  }

  bool is_in_model = false;
  uint32_t owner = 0;  // ModuleScopes::backward of the innermost module.
  uint64_t first_node = 0;
};
thread_local ThreadCalls thread_calls;

// The code below holds no C++ object with a destructor while Python code runs,
// because Python ends a daemon thread by unwinding its stack.

PyObject* CallWith(PyObject* function, PyObject* argument) {
  return PyObject_CallFunctionObjArgs(function, argument, nullptr);
}

uint32_t NameId(const std::string& name) {
  gpuprof_event event = {};
  event.name = name.data();
  event.length = name.size();
  return gpuprof_detail_name(&event);
}

ModuleScopes KnownScopes(const void* module) {
  const nb::ft_lock_guard lock(modules.mutex);
  const auto found = modules.scopes.find(module);
  return found == modules.scopes.end() ? ModuleScopes() : found->second;
}

void SetModuleName(uintptr_t module, const std::string& name) {
  const ModuleScopes scopes = {NameId(name), NameId(name + " backward")};
  const nb::ft_lock_guard lock(modules.mutex);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  modules.scopes[reinterpret_cast<const void*>(module)] = scopes;
}

PyObject* CallInScope(PyObject* module, PyObject* args, PyObject* kwargs) {
  if (!modules.per_module || !GPUPROF_DETAIL_WANTED()) {
    return modules.original_call(module, args, kwargs);
  }
  ModuleScopes scopes = KnownScopes(module);
  if (scopes.forward == 0) {
    PyObject* const named = CallWith(modules.name_of, module);
    if (named == nullptr) return nullptr;
    Py_DECREF(named);
    scopes = KnownScopes(module);
  }
  const uint32_t outer = thread_calls.SwitchOwner(scopes.backward);
  const gpuprof_span span =
      scopes.forward == 0 ? 0 : gpuprof_detail_span(scopes.forward, nullptr);
  PyObject* const result = modules.original_call(module, args, kwargs);
  if (span != 0) gpuprof_span_end(span);
  thread_calls.SwitchOwner(outer);
  return result;
}

// The callbacks fail only with errors such as KeyboardInterrupt, which belong
// to the program.
PyObject* CallModel(PyObject* model, PyObject* args, PyObject* kwargs) {
  PyObject* const decision = CallWith(modules.before_model, model);
  if (decision == nullptr) return nullptr;
  const bool is_forward_pass = decision == Py_True;
  Py_DECREF(decision);
  constexpr std::string_view kName = "forward";
  const gpuprof_span span =
      is_forward_pass && GPUPROF_DETAIL_WANTED()
          ? gpuprof_span_begin(kName.data(), kName.size(), nullptr)
          : 0;
  PyObject* result = CallInScope(model, args, kwargs);
  if (span == 0) return result;
  gpuprof_span_end(span);
  if (result == nullptr || modules.after_model == Py_None) return result;
  PyObject* const done = CallWith(modules.after_model, model);
  if (done == nullptr) Py_CLEAR(result);
  Py_XDECREF(done);
  return result;
}

PyObject* CallModule(PyObject* module, PyObject* args, PyObject* kwargs) {
  if (modules.is_paused || ignores_pytorch) {
    return modules.original_call(module, args, kwargs);
  }
  if (thread_calls.is_in_model) return CallInScope(module, args, kwargs);
  thread_calls.is_in_model = true;
  PyObject* const result = CallModel(module, args, kwargs);
  thread_calls.is_in_model = false;
  return result;
}

// Returns the slot tp_call, or null if it is not where it has been since Python
// 2. The stable ABI can read a slot, but not set it.
ternaryfunc* CallSlotOf(const nb::handle& type) {
  // From tp_name to tp_hash.
  constexpr size_t kEarlierFields = 13;
  auto* const slot = reinterpret_cast<ternaryfunc*>(
                         reinterpret_cast<PyVarObject*>(type.ptr()) + 1) +
                     kEarlierFields;
  void* const expected =
      PyType_GetSlot(reinterpret_cast<PyTypeObject*>(type.ptr()), Py_tp_call);
  return reinterpret_cast<void*>(*slot) == expected ? slot : nullptr;
}

// Returns whether the class has changed. The first call must be for
// torch.nn.Module.
bool HookClass(const nb::type_object& type, bool hooked) {
  ternaryfunc* const slot = CallSlotOf(type);
  if (slot == nullptr) throw std::runtime_error("tp_call has moved");
  if (modules.original_call == nullptr) modules.original_call = *slot;
  if (*slot != (hooked ? modules.original_call : CallModule)) return false;
  *slot = hooked ? CallModule : modules.original_call;
  return true;
}

// Calls guard[1](*args) while torch.compile does not watch the thread's frames,
// so that it never compiles gpuprof's own code. guard[0] is PyTorch's
// set_eval_frame. An Exception goes to guard[2], and the result is then None.
PyObject* CallGuarded(PyObject* guard, PyObject* args) {
  PyObject* const set_eval_frame = PyTuple_GetItem(guard, 0);
  PyObject* const watcher = CallWith(set_eval_frame, Py_None);
  if (watcher == nullptr) return nullptr;
  PyObject* result = PyObject_CallObject(PyTuple_GetItem(guard, 1), args);
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  if (type != nullptr &&
      PyErr_GivenExceptionMatches(type, PyExc_Exception) != 0) {
    PyErr_NormalizeException(&type, &error, &traceback);
    result = CallWith(PyTuple_GetItem(guard, 2), error);
    Py_CLEAR(type);
    Py_CLEAR(error);
    Py_CLEAR(traceback);
    PyErr_Fetch(&type, &error, &traceback);
  }
  if (watcher != Py_None) Py_DecRef(CallWith(set_eval_frame, watcher));
  Py_DECREF(watcher);
  PyErr_Restore(type, error, traceback);
  return result;
}

}  // namespace

uint32_t BackwardScopeOf(uint64_t thread_id, uint64_t sequence_number) {
  const uint64_t key = NodeKey(thread_id, sequence_number);
  const uint64_t entry =
      node_owners[key % node_owners.size()].load(std::memory_order_relaxed);
  return modules.per_module && entry >> kNameBits == key
             ? entry & ((1U << kNameBits) - 1)
             : 0;
}

void AddTorchModules(nb::module_& module) {
  module.def(
      "set_module_callbacks",
      [](nb::object before_model, nb::object after_model, nb::object name_of) {
        modules.before_model = before_model.release().ptr();
        modules.after_model = after_model.release().ptr();
        modules.name_of = name_of.release().ptr();
      },
      nb::arg(), nb::arg().none(), nb::arg());
  module.def("hook_module_class", HookClass);
  module.def("record_each_module", [](bool on) { modules.per_module = on; });
  module.def("pause_module_hook", [](bool on) { modules.is_paused = on; });
  module.def("set_module_name", SetModuleName);
  module.def("forget_module", [](uintptr_t address) {
    const nb::ft_lock_guard lock(modules.mutex);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    modules.scopes.erase(reinterpret_cast<const void*>(address));
  });
  module.def("is_in_model", [] { return thread_calls.is_in_model; });
  module.def("guarded", [](nb::handle set_eval_frame, nb::handle function,
                           nb::handle on_error) {
    static PyMethodDef definition = {"guarded", CallGuarded, METH_VARARGS,
                                     nullptr};
    const nb::tuple guard = nb::make_tuple(set_eval_frame, function, on_error);
    return nb::steal(PyCFunction_NewEx(&definition, guard.ptr(), nullptr));
  });
}

}  // namespace gpuprof::python
