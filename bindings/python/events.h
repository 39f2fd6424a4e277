// Describes a Python scope, range or mark to libgpuprof: its name, its keyword
// arguments, its domain and its place in the source code.
#ifndef GPUPROF_BINDINGS_PYTHON_EVENTS_H_
#define GPUPROF_BINDINGS_PYTHON_EVENTS_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>

#include "gpuprof/gpuprof.h"

namespace gpuprof::python {

// gpuprof.Domain. It also holds the location of a decorated function.
struct Origin {
  std::string domain;
  uint32_t level = 1;
  std::string file;  // If empty, the calling frame gives the location.
  uint32_t line = 0;
};

struct Event {
  // Raises TypeError if there are too many arguments.
  void Check() const;

  nanobind::object name;  // A str, or None for a decorator.
  nanobind::object number = nanobind::none();
  nanobind::object arguments = {};  // A dict, or null.
  nanobind::object origin = {};     // An Origin, or null.
};

// A span or range that has begun. The handle is zero if it is not recorded.
struct Begun {
  void End() const {
    if (handle != 0) (is_range ? gpuprof_range_end : gpuprof_span_end)(handle);
  }

  uint64_t handle = 0;
  bool is_range = false;
};

// Call these only while events are wanted. `frame` is the caller's, or null.
//
// BeginScope begins a span, or a range if the frame belongs to a coroutine:
// other tasks can then run on the thread while the scope is open.
Begun BeginScope(const Event& event, PyFrameObject* frame);
Begun BeginRange(const Event& event, PyFrameObject* frame);
void Mark(const Event& event, PyFrameObject* frame);

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_EVENTS_H_
