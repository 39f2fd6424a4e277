// The native implementation of the context manager gpuprof.scope.
//
// A scope is a named, timed block that nests on its thread, and a range is one
// that need not nest. Python cannot guarantee nesting, so a `with` block begins
// with gpuprof_span_begin() of gpuprof.h. libgpuprof records such a "span" as a
// scope if it nests, and as a range otherwise. core.cc binds this class.
#ifndef GPUPROF_BINDINGS_PYTHON_SCOPE_H_
#define GPUPROF_BINDINGS_PYTHON_SCOPE_H_

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "events.h"

namespace gpuprof::python {

// One object may be entered by several threads, asyncio tasks or levels of a
// recursion at once. It is guarded by the GIL, or in free-threaded Python by
// the object's own lock.
class Scope {
 public:
  explicit Scope(Event event);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  // Ends the entries that were never exited.
  ~Scope();

  void Enter();
  void Exit();

  [[nodiscard]] const Event& event() const { return event_; }

 private:
  // One __enter__ whose __exit__ is still to come.
  struct Entry {
    void End() const { begun.End(); }

    Begun begun;
    // These match an __exit__ to its __enter__, and are never dereferenced.
    const void* frame = nullptr;
    const void* thread = nullptr;
  };

  // Begins the span or range, and stores its handle and frame in `entry`.
  void Begin(Entry& entry) const;

  Event event_;
  // The newest entry is stored separately, so that entering an object only once
  // at a time does not allocate.
  std::optional<Entry> latest_;
  std::vector<Entry> earlier_;
};

// A thread's first scope normally names the thread after its threading.Thread.
// This prevents that for the calling thread, which the user has named.
void MarkThreadAsNamed();

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_SCOPE_H_
