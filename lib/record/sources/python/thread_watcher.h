// Samples the stacks of all Python threads by wall-clock time, whether they run
// or wait.
#ifndef GPUPROF_LIB_RECORD_SOURCES_PYTHON_THREAD_WATCHER_H_
#define GPUPROF_LIB_RECORD_SOURCES_PYTHON_THREAD_WATCHER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/sources/python/code_table.h"

namespace gpuprof::python {

// One observation of a thread, or several in a row with the same result.
struct ThreadSample {
  uint32_t tid = 0;
  int64_t time_ns = 0;  // Of the last observation.
  int64_t wall_ns = 0;  // The time until then that the sample represents.
  Stack stack;
  // Set if the thread was waiting for the GIL: the OwnLineOf() of the thread
  // that held it, or "" if that thread had no Python frame.
  std::optional<std::string> gil_holder;
};

// Not thread-safe.
class ThreadWatcher {
 public:
  explicit ThreadWatcher(const Interpreter& python);

  // Observes each thread once, and appends samples to `out`. A thread that
  // stays at one place gets ever fewer samples, so a hang takes little space.
  void Observe(std::vector<ThreadSample>& out);
  // Appends the observations that Observe() has held back.
  void Flush(std::vector<ThreadSample>& out);

 private:
  struct Thread {
    ThreadSample latest;  // Its `wall_ns` has not been passed on yet.
    int64_t cpu_ns = -1;
    int64_t unchanged_ns = 0;  // How long `latest` has been the same.
    uint64_t round = 0;
  };

  Stack ReadStack(uint64_t thread_state);
  void ObserveThread(const Interpreter::Thread& next,
                     absl::Span<const Interpreter::Thread> all, int64_t wall_ns,
                     std::vector<ThreadSample>& out);

  const Interpreter& python_;
  CodeTable codes_;
  std::unique_ptr<PageReader> memory_ = std::make_unique<PageReader>();
  std::unique_ptr<RawStack> raw_ = std::make_unique<RawStack>();
  std::map<uint64_t, Thread> threads_;  // By the address of the thread's state.
  uint64_t round_ = 0;
  int64_t observed_ns_;
};

}  // namespace gpuprof::python

#endif  // GPUPROF_LIB_RECORD_SOURCES_PYTHON_THREAD_WATCHER_H_
