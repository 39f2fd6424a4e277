// Keeps daemon threads from crashing the program as it exits. Before 3.14,
// Python ends one that wants the GIL by unwinding its stack, which C++ frames
// do not survive.
#ifndef GPUPROF_BINDINGS_PYTHON_SHUTDOWN_H_
#define GPUPROF_BINDINGS_PYTHON_SHUTDOWN_H_

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>

namespace gpuprof::python {

// For a call that may take the GIL. A thread that is ended in it sleeps
// instead.
template <typename Call>
auto OrSleepAtExit(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Other threads run meanwhile.
template <typename Call>
auto WithoutGil(Call call) {
  PyThreadState* const thread = PyEval_SaveThread();
  const auto result = call();
  OrSleepAtExit([thread] { PyEval_RestoreThread(thread); });
  return result;
}

// Turning a tensor into a number runs another library's C++, which has no such
// guard. So the exit waits for that, and other threads begin it no more.
class Conversion {
 public:
  Conversion() { ++running_; }
  Conversion(const Conversion&) = delete;
  Conversion& operator=(const Conversion&) = delete;
  ~Conversion() { --running_; }

  static bool IsAllowed() {
    return exiting_ == nullptr || exiting_ == PyThreadState_Get();
  }

  static void EndAll() {
    constexpr int kMostMs = 1000;
    exiting_ = PyThreadState_Get();
    for (int ms = 0; ms < kMostMs && running_ > 0; ++ms) {
      WithoutGil([] { return usleep(1000); });
    }
  }

 private:
  static inline std::atomic<int> running_ = 0;
  static inline std::atomic<PyThreadState*> exiting_ = nullptr;
};

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_SHUTDOWN_H_
