// What gpuprof.scope is in Python.
#ifndef GPUPROF_BINDINGS_PYTHON_SCOPE_H_
#define GPUPROF_BINDINGS_PYTHON_SCOPE_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace gpuprof::python {

// Several threads, tasks or levels of a recursion may be in one object at once.
// The GIL guards it, or in a free-threaded Python the object's own lock.
class Scope {
 public:
  Scope(nanobind::object name, nanobind::object number);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  void Enter();
  void Exit();

  [[nodiscard]] const nanobind::object& name() const { return name_; }
  [[nodiscard]] const nanobind::object& number() const { return number_; }

 private:
  struct Entry {
    void End() const;

    uint64_t handle = 0;
    bool is_range = false;
    // Only for telling entries apart.
    const void* frame = nullptr;
    const void* thread = nullptr;
  };

  void Begin(Entry& entry) const;

  nanobind::object name_;
  nanobind::object number_;
  std::optional<Entry> latest_;
  std::vector<Entry> earlier_;
};

// Keeps Scope from giving the thread its name in Python.
void NoteThatThreadIsNamed();

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_SCOPE_H_
