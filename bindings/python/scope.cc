// Implements `with gpuprof.scope(...)`: __enter__ begins a timed block through
// gpuprof's C API, and __exit__ ends it. One scope object may be entered
// several times at once, so each __exit__ is matched to its __enter__ by Python
// frame or by thread.
#include "scope.h"

#include <algorithm>
#include <utility>

#include "gpuprof/gpuprof.h"
#include "shutdown.h"
#include "values.h"

namespace gpuprof::python {
namespace {

namespace nb = nanobind;

thread_local bool thread_is_named = false;

// Names the calling thread after its threading.Thread.
void NameThread() {
  thread_is_named = true;
  // The import fails once Python is shutting down.
  nb::object result = nb::steal(
      ParkOnShutdown([] { return PyImport_ImportModule("gpuprof._scopes"); }));
  if (result) {
    result = nb::steal(ParkOnShutdown([&result] {
      return PyObject_CallMethod(result.ptr(), "name_this_thread", nullptr);
    }));
  }
  if (!result) ClearErrorUnlessInterrupt();
}

}  // namespace

void MarkThreadAsNamed() { thread_is_named = true; }

Scope::Scope(Event event) : event_(std::move(event)) { event_.Check(); }

Scope::~Scope() {
  if (latest_) latest_->End();
  std::for_each(earlier_.rbegin(), earlier_.rend(),
                [](const Entry& entry) { entry.End(); });
}

void Scope::Begin(Entry& entry) const {
  if (!thread_is_named) NameThread();
  PyFrameObject* frame = PyEval_GetFrame();
  entry.frame = frame;
  entry.begun = BeginScope(event_, frame);
}

void Scope::Enter() {
  if (event_.name.is_none()) {
    throw nb::type_error("a scope needs a name unless it is a decorator");
  }
  Entry entry = {.thread = PyThreadState_Get()};
  if (GPUPROF_DETAIL_WANTED()) Begin(entry);
  if (latest_) earlier_.push_back(*latest_);
  latest_ = entry;
}

void Scope::Exit() {
  if (!latest_) return;
  if (earlier_.empty()) {
    return std::exchange(latest_, std::nullopt).value().End();
  }
  // Get the frame before changing `earlier_`: creating the frame object may run
  // the garbage collector, and with it other Python code.
  const void* frame = PyEval_GetFrame();
  const void* thread = PyThreadState_Get();
  earlier_.push_back(*latest_);
  const auto find_newest = [this](auto matches) {
    return std::find_if(earlier_.rbegin(), earlier_.rend(), matches);
  };
  // The object has been entered more than once, and __exit__ does not say which
  // __enter__ it matches. End the newest entry of this Python frame, or else
  // the newest span of this thread, or else the newest entry of all.
  auto found =
      find_newest([=](const Entry& entry) { return entry.frame == frame; });
  if (found == earlier_.rend()) {
    found = find_newest([=](const Entry& entry) {
      return entry.thread == thread && !entry.begun.is_range;
    });
  }
  if (found == earlier_.rend()) found = earlier_.rbegin();
  found->End();
  earlier_.erase(std::next(found).base());
  latest_ = earlier_.back();
  earlier_.pop_back();
}

}  // namespace gpuprof::python
