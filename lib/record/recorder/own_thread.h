// The threads that gpuprof starts.
#ifndef GPUPROF_LIB_RECORD_RECORDER_OWN_THREAD_H_
#define GPUPROF_LIB_RECORD_RECORDER_OWN_THREAD_H_

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <future>
#include <optional>

namespace gpuprof::recorder {

// No program's name has a slash, so no other thread inherits this.
inline constexpr char kOwnThreadPrefix[] = "gpuprof/";

// It takes no signals and records no scopes. Its stack has 1 MiB, whatever
// `ulimit -s` says.
class OwnThread {
 public:
  OwnThread() = default;
  // `job` names it, in at most seven characters. `body` must not throw.
  OwnThread(const char* job, std::function<void()> body);
  OwnThread(OwnThread&& other) noexcept { *this = std::move(other); }
  OwnThread& operator=(OwnThread&& other) noexcept;
  ~OwnThread() { WaitFor(0); }

  // Returns whether it has ended, or never began. If not, it is left to run.
  bool WaitFor(int64_t timeout_ns);
  // Does nothing on the thread itself, where exit handlers can run.
  void Join();

 private:
  std::future<void> ended_;
  std::optional<pthread_t> thread_;  // Until it is joined or detached.
};

// Whether the program's own threads have all ended, as they can once main calls
// pthread_exit. The process then exits only if gpuprof's threads end too.
// It does not throw.
bool OnlyOwnThreadsRemain();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_OWN_THREAD_H_
