// Keeps daemon threads from crashing the program at interpreter shutdown.
// Before 3.14, Python terminates a daemon thread that tries to take the GIL
// during shutdown by unwinding its stack (pthread_exit), which crashes in C++
// frames.
#ifndef GPUPROF_BINDINGS_PYTHON_SHUTDOWN_H_
#define GPUPROF_BINDINGS_PYTHON_SHUTDOWN_H_

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>

namespace gpuprof::python {

// Runs a call that may take the GIL. If Python terminates the thread during the
// call, the thread sleeps forever instead of unwinding further.
template <typename Call>
auto ParkOnShutdown(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Releases the GIL for the duration of `call`.
template <typename Call>
auto WithoutGil(Call call) {
  PyThreadState* const thread = PyEval_SaveThread();
  const auto result = call();
  ParkOnShutdown([thread] { PyEval_RestoreThread(thread); });
  return result;
}

// Marks a conversion of a Python object to a number as in progress. ToNumber()
// in values.h holds one while it converts. Converting a tensor runs the C++
// code of a library such as PyTorch, which is not protected against the
// unwinding described above. So shutdown waits for running conversions, and
// other threads may not start new ones.
class ConversionGuard {
 public:
  ConversionGuard() { ++running_; }
  ConversionGuard(const ConversionGuard&) = delete;
  ConversionGuard& operator=(const ConversionGuard&) = delete;
  ~ConversionGuard() { --running_; }

  // Whether the calling thread may start a conversion. After OnShutdown, only
  // the thread that is shutting Python down may.
  static bool IsAllowed() {
    return exiting_ == nullptr || exiting_ == PyThreadState_Get();
  }

  // Registered with atexit. Waits up to 1 s for running conversions.
  static void OnShutdown() {
    constexpr int kTimeoutMs = 1000;
    exiting_ = PyThreadState_Get();
    for (int ms = 0; ms < kTimeoutMs && running_ > 0; ++ms) {
      WithoutGil([] { return usleep(1000); });
    }
  }

 private:
  static inline std::atomic<int> running_ = 0;
  // The thread that is shutting Python down, or null before shutdown.
  static inline std::atomic<PyThreadState*> exiting_ = nullptr;
};

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_SHUTDOWN_H_
