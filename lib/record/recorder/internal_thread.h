// The background threads that gpuprof starts inside the program's process.
#ifndef GPUPROF_LIB_RECORD_RECORDER_INTERNAL_THREAD_H_
#define GPUPROF_LIB_RECORD_RECORDER_INTERNAL_THREAD_H_

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <future>
#include <optional>

namespace gpuprof::recorder {

// The prefix of the names of gpuprof's threads. A program's threads inherit the
// name of the executable, which cannot contain a slash.
inline constexpr char kInternalThreadPrefix[] = "gpuprof/";

// A thread that blocks all signals and whose events are never recorded. It has
// 1 MiB of stack, regardless of `ulimit -s`. The destructor detaches the thread
// if it is still running.
class InternalThread {
 public:
  InternalThread() = default;
  // Starts the thread, or throws std::system_error. `name` has at most seven
  // characters, and follows the prefix. `body` must not throw.
  InternalThread(const char* name, std::function<void()> body);
  InternalThread(InternalThread&& other) noexcept { *this = std::move(other); }
  InternalThread& operator=(InternalThread&& other) noexcept;
  ~InternalThread() { WaitFor(0); }

  // Returns true if the thread ends within the timeout or was never started.
  // Otherwise detaches the thread and returns false. May be called again.
  bool WaitFor(int64_t timeout_ns);
  // Does nothing if called on the thread itself, which happens when that is the
  // process's last thread and runs the exit handlers.
  void Join();

 private:
  std::future<void> ended_;
  std::optional<pthread_t> thread_;  // Empty once joined or detached.
};

// Gives the calling thread its own empty descriptor table (Linux 5.9 and
// later), so that it never takes a descriptor number that the program expects
// to be free.
void UseOwnDescriptorTable();

// Whether all of the program's threads have ended, which can happen if main
// calls pthread_exit. gpuprof's threads must then end too, or the process would
// never exit. Does not throw.
bool OnlyInternalThreadsRemain();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_INTERNAL_THREAD_H_
