// The extension module gpuprof._core, which binds the C API in gpuprof.h. Its
// type stubs are in gpuprof/_core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <climits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "events.h"
#include "gpuprof/detail/torch.h"
#include "gpuprof/gpuprof.hpp"
#include "pytorch.h"
#include "scope.h"
#include "shutdown.h"
#include "values.h"

namespace gpuprof::python {
namespace {

namespace nb = nanobind;

// Calls a C function without the GIL, and returns its status as (code,
// message).
template <typename Call>
nb::tuple CallForStatus(Call call) {
  const gpuprof_status status = WithoutGil(call);
  return nb::make_tuple(status.code, nb::bytes(status.message));
}

using OptionList = std::vector<std::pair<nb::bytes, nb::bytes>>;

// Passes Python's (name, value) pairs to `call` as recording options.
template <typename Call>
nb::tuple CallWithOptions(Call call, const OptionList& pairs) {
  std::vector<gpuprof_option> options;
  options.reserve(pairs.size());
  for (const auto& [name, value] : pairs) {
    options.push_back({name.c_str(), value.c_str()});
  }
  return CallForStatus([&] { return call(options.data(), options.size()); });
}

// The functions that control recording. Only is_recording is public; the others
// are called by the package's Python code, mostly gpuprof/_recording.py.
// gpuprof.h describes the C function behind each.
void AddControl(nb::module_& module) {
  module.def("start", [](const OptionList& pairs) {
    return CallWithOptions(gpuprof_start, pairs);
  });
  module.def("session_begin", [](const OptionList& pairs) {
    gpuprof_session session = 0;
    const nb::tuple status = CallWithOptions(
        [&](const gpuprof_option* options, size_t count) {
          return gpuprof_session_begin(options, count, &session);
        },
        pairs);
    return nb::make_tuple(status, session);
  });
  module.def("session_end", [](gpuprof_session session) {
    return CallForStatus([session] { return gpuprof_session_end(session); });
  });
  module.def(
      "set_metadata",
      [](const nb::bytes& key, const std::optional<nb::bytes>& value) {
        return CallForStatus(
            [name = key.c_str(), text = value ? value->c_str() : nullptr] {
              return gpuprof_set_metadata(name, text);
            });
      },
      nb::arg(), nb::arg().none());
  module.def("set_version", gpuprof_detail_set_version);
  module.def("totals", [] {
    nb::list rows;
    for (const Total& total : WithoutGil(totals)) {
      rows.append(nb::make_tuple(nb::bytes(total.name), nb::bytes(total.domain),
                                 total.count, total.total_ns));
    }
    return rows;
  });
  module.def("warm_up", [](const OptionList& pairs) {
    return CallWithOptions(gpuprof_detail_warm_up, pairs);
  });
  module.def("set_torch_profiler_running", [](bool running) {
    gpuprof_detail_set_torch_profiler_running(running ? 1 : 0);
  });
  module.def("set_rank", gpuprof_detail_set_rank);
  module.def("save_on_sigterm", gpuprof_detail_save_on_sigterm);
  module.def("end_warm_up",
             [] { return CallForStatus(gpuprof_detail_end_warm_up); });
  module.def("stop", [] { return CallForStatus(gpuprof_stop); });
  module.def("flush", [] { return CallForStatus(gpuprof_flush); });
  module.def("snapshot", [](const nb::bytes& path) {
    return CallForStatus(
        [text = path.c_str()] { return gpuprof_snapshot(text); });
  });
  module.def("output_path", [] {
    char path[PATH_MAX];
    WithoutGil([&] { return gpuprof_output_path(path, sizeof(path)); });
    return nb::bytes(path);
  });
  module.def(
      "is_recording", [] { return gpuprof_is_recording() != 0; },
      "Whether a recording is running.");
}

// gpuprof.scope. An instance is a context manager that times its block, and
// also a decorator: __call__ wraps a function.
void AddScope(nb::module_& module) {
  nb::class_<Scope>(module, "scope",
                    "Times a with block, or each call of a function, and the "
                    "GPU work launched in it.")
      // The first overload spares a scope without keywords the dict.
      .def(
          "__init__",
          [](Scope* scope, nb::object name, nb::object number) {
            new (scope) Scope({std::move(name), std::move(number)});
          },
          nb::arg("name") = nb::none(), nb::arg("number") = nb::none())
      .def(
          "__init__",
          [](Scope* scope, nb::object name, nb::object number,
             const nb::kwargs& arguments) {
            new (scope) Scope({std::move(name), std::move(number), arguments});
          },
          nb::arg("name") = nb::none(), nb::arg("number") = nb::none(),
          nb::arg("arguments"))
      .def("__enter__", &Scope::Enter, nb::lock_self())
      .def(
          "__exit__",
          [](Scope& scope, nb::handle, nb::handle, nb::handle) {
            scope.Exit();
          },
          nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::lock_self())
      .def("__call__",
           [](const Scope& scope, nb::handle function) {
             return nb::module_::import_("gpuprof._scopes")
                 .attr("decorate")(function, nb::find(scope),
                                   scope.event().name);
           })
      // These two serve decorators. The first returns the scope of a function.
      .def("_at",
           [](const Scope& scope, const nb::str& name, const nb::bytes& file,
              uint32_t line) {
             Event event = scope.event();
             Origin origin =
                 event.origin ? nb::cast<Origin>(event.origin) : Origin();
             origin.file = file.c_str();
             origin.line = line;
             event.name = name;
             event.origin = nb::cast(std::move(origin));
             return new Scope(std::move(event));
           })
      .def("_copy",
           [](const Scope& scope) { return new Scope(scope.event()); });
}

// gpuprof.Range, which begins at its construction.
class PythonRange {
 public:
  explicit PythonRange(const Event& event) {
    event.Check();
    if (GPUPROF_DETAIL_WANTED()) begun_ = BeginRange(event, PyEval_GetFrame());
  }
  PythonRange(const PythonRange&) = delete;
  PythonRange& operator=(const PythonRange&) = delete;
  ~PythonRange() { End(); }

  void End() { std::exchange(begun_, {}).End(); }

 private:
  Begun begun_;
};

void MarkIfWanted(const Event& event) {
  event.Check();
  if (GPUPROF_DETAIL_WANTED()) Mark(event, PyEval_GetFrame());
}

void AddRangeAndDomain(nb::module_& module) {
  nb::class_<PythonRange>(
      module, "Range",
      "Times an interval that may overlap others, and end on any thread.")
      .def(
          "__init__",
          [](PythonRange* range, const nb::str& name,
             const nb::kwargs& arguments) {
            new (range) PythonRange({name, nb::none(), arguments});
          },
          nb::arg("name"), nb::arg("arguments"))
      .def("end", &PythonRange::End, nb::lock_self(),
           "Ends the range. Further calls do nothing.");

  using Self = nb::handle_t<Origin>;
  nb::class_<Origin>(module, "Domain",
                     "Records a library's events at one level of its domain.")
      .def(
          "__init__",
          [](Origin* origin, std::string name, uint32_t level) {
            if (name.empty() || level < 1 || level > 9) {
              throw nb::value_error(
                  "a domain needs a name, and a level from 1 to 9");
            }
            new (origin) Origin{std::move(name), level};
          },
          nb::arg("name"), nb::arg("level") = 1)
      .def(
          "scope",
          [](Self self, nb::object name, const nb::kwargs& arguments) {
            return new Scope(
                {std::move(name), nb::none(), arguments, nb::borrow(self)});
          },
          nb::arg("name") = nb::none(), nb::arg("arguments"))
      .def(
          "range",
          [](Self self, const nb::str& name, const nb::kwargs& arguments) {
            return new PythonRange(
                {name, nb::none(), arguments, nb::borrow(self)});
          },
          nb::arg("name"), nb::arg("arguments"))
      .def(
          "mark",
          [](Self self, const nb::str& name, const nb::kwargs& arguments) {
            MarkIfWanted({name, nb::none(), arguments, nb::borrow(self)});
          },
          nb::arg("name"), nb::arg("arguments"));
}

// The public functions for counters, marks, steps and thread names.
// GPUPROF_DETAIL_WANTED() is false while nothing consumes events, and the
// arguments are then not converted.
void AddEvents(nb::module_& module) {
  module.def(
      "counter",
      [](const nb::str& name, nb::handle value) {
        if (!GPUPROF_DETAIL_WANTED()) return;
        const std::optional<gpuprof_number> number = ToNumber(value);
        if (!number) return;
        WithUtf8(name, [&](const char* bytes, size_t length) {
          gpuprof_counter_dynamic(bytes, length,
                                  number->is_real != 0
                                      ? number->real
                                      : static_cast<double>(number->integer));
        });
      },
      nb::arg("name"), nb::arg("value").none(),
      "Records one sample of a value that changes over time.");
  module.def(
      "mark",
      [](const nb::str& name) {
        if (GPUPROF_DETAIL_WANTED()) WithUtf8(name, gpuprof_mark_dynamic);
      },
      nb::arg("name"), "Records an instant event.");
  module.def(
      "mark",
      [](const nb::str& name, const nb::kwargs& arguments) {
        MarkIfWanted({name, nb::none(), arguments});
      },
      nb::arg("name"), nb::arg("arguments"));
  module.def(
      "step", [] { GPUPROF_STEP(); }, "Begins an iteration of the main loop.");
  module.def(
      "set_thread_name",
      [](const nb::str& name) {
        MarkThreadAsNamed();
        WithUtf8(name, gpuprof_set_thread_name);
      },
      nb::arg("name"), "Names the calling thread in traces.");
}

// The entry of gc.callbacks. Python runs one collection at a time. A collection
// does not start the recording under `gpuprof run`, as other events do.
void OnGarbageCollection(const nb::str& phase, const nb::dict& info) {
  static gpuprof_span span = 0;
  if (span != 0) gpuprof_span_end(std::exchange(span, 0));
  if (gpuprof_is_recording() == 0 ||
      PyUnicode_CompareWithASCIIString(phase.ptr(), "start") != 0) {
    return;
  }
  constexpr std::string_view kName = "garbage collection";
  const gpuprof_arg generation =
      arg("generation", nb::cast<int>(info["generation"]));
  const gpuprof_event event = {kName.data(), kName.size(), &generation, 1,
                               "python",     nullptr,      0,           0};
  span = gpuprof_span_begin_event(&event);
}

// The members of a gpuprof_detail_torch_event, in order.
using TorchEventFields = std::array<uint64_t, 12>;

void EndTorchScope(uint64_t scope, const std::vector<TorchEventFields>& rows) {
  std::vector<gpuprof_detail_torch_event> events;
  events.reserve(rows.size());
  for (const TorchEventFields& row : rows) {
    const auto narrow = [&](size_t i) { return static_cast<uint32_t>(row[i]); };
    events.push_back({narrow(0), narrow(1), narrow(2), narrow(3), narrow(4),
                      narrow(5), narrow(6), narrow(7), narrow(8), row[9],
                      row[10], row[11]});
  }
  gpuprof_detail_torch_end(scope, events.data(), events.size());
}

// The functions of gpuprof/detail/torch.h, for the package gpuprof._c10d.
void AddTorchDistributed(nb::module_& module) {
  module.def("wants_events", [] { return GPUPROF_DETAIL_WANTED(); });
  module.def("torch_name", [](const nb::str& name) {
    return WithUtf8(name, gpuprof_detail_torch_name);
  });
  module.def("torch_ranks", [](const std::vector<uint32_t>& ranks) {
    return gpuprof_detail_torch_ranks(ranks.data(), ranks.size());
  });
  module.def("torch_begin", gpuprof_detail_torch_begin);
  module.def("torch_end", EndTorchScope);
}

}  // namespace
}  // namespace gpuprof::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  // A daemon thread may still be inside a scope at exit, which nanobind would
  // report as a leak.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = nanobind::make_tuple(
      GPUPROF_VERSION_MAJOR, GPUPROF_VERSION_MINOR, GPUPROF_VERSION_PATCH);
  nanobind::module_::import_("atexit").attr("register")(
      nanobind::cpp_function(&gpuprof::python::ConversionGuard::OnShutdown));
  gpuprof::python::AddControl(module);
  gpuprof::python::AddScope(module);
  gpuprof::python::AddRangeAndDomain(module);
  gpuprof::python::AddEvents(module);
  gpuprof::python::AddTorchDistributed(module);
  gpuprof::python::AddTorchModules(module);
  gpuprof::python::AddTorchOperators(module);
  module.def("on_garbage_collection", gpuprof::python::OnGarbageCollection);
}
