// Starts gpuprof's background threads so that they do not disturb the program:
// they block all signals, record no events and are hidden from sanitizers. Also
// detects, through /proc, when they are the only threads left in the process.
#include "record/recorder/internal_thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <memory>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/os/file_descriptor.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/ignore_os_calls.h"
#include "record/recorder/ignore_sanitizers.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {
namespace {

// Whether a thread is one of gpuprof's, or a zombie, as the main thread is
// after pthread_exit. `task` is a thread id in /proc/self/task. Its stat file
// starts with "id (name) state".
bool IsInternalOrDead(const char* task) {
  std::array<char, 40> path = {};
  absl::SNPrintF(path.data(), path.size(), "/proc/self/task/%s/stat", task);
  const common::FileDescriptor file(open(path.data(), O_RDONLY | O_CLOEXEC));
  std::array<char, 40> start = {};
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): /proc.
  if (read(file.number(), start.data(), start.size() - 1) <= 0) return false;
  const absl::string_view stat = start.data();
  return absl::StartsWith(stat.substr(stat.find('(') + 1),
                          kInternalThreadPrefix) ||
         absl::StrContains(stat, ") Z ");
}

bool NoProgramThreadIsListed() {
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return false;
  const absl::Cleanup closer = [tasks] { closedir(tasks); };
  while (const dirent* task = readdir(tasks)) {
    if (task->d_name[0] != '.' && !IsInternalOrDead(task->d_name)) return false;
  }
  return true;
}

// Returns 1 MiB plus the size of all thread-local variables, which the C
// library allocates from each thread's stack.
size_t ThreadStackBytes() {
  size_t bytes = size_t{1} << 20;
  common::ForEachLoadedObject([&bytes](const common::LoadedObject& object) {
    bytes += object.ThreadLocalBytes();
  });
  return bytes;
}

struct ThreadArgs {
  std::string name;
  std::function<void()> body;
  std::promise<void> ended;
};

void* RunThread(void* argument) {
  const ScopedIgnoreSanitizers hidden;
  const std::unique_ptr<ThreadArgs> args(static_cast<ThreadArgs*>(argument));
  // Disable the floating-point traps inherited from the program's thread.
  std::fesetenv(FE_DFL_ENV);
  NeverRecordThisThread();
  const ScopedIgnoreOsCalls unrecorded;
  pthread_setname_np(pthread_self(), args->name.c_str());
  args->body();
  args->ended.set_value();
  return nullptr;
}

}  // namespace

InternalThread::InternalThread(const char* name, std::function<void()> body) {
  const ScopedIgnoreSanitizers hidden;
  sigset_t all;
  sigfillset(&all);
  sigset_t before;
  // The new thread inherits this signal mask.
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // libgpuprof_preload.so wraps pthread_sigmask to keep SIGURG, the signal for
  // CPU sampling, unblocked. The raw system call bypasses that wrapper.
  const uint64_t sigurg = uint64_t{1} << (SIGURG - 1);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &sigurg, nullptr, sizeof(sigurg));
  const absl::Cleanup restore = [&before] {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  auto args = std::make_unique<ThreadArgs>(ThreadArgs{
      absl::StrCat(kInternalThreadPrefix, name), std::move(body), {}});
  ended_ = args->ended.get_future();
  // Computed only once, because in a forked child the dynamic loader's lock may
  // be held forever.
  static constinit std::atomic<size_t> stack_bytes = 0;
  if (stack_bytes == 0) stack_bytes = ThreadStackBytes();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread = {};
  const int error = pthread_create(&thread, &attributes, RunThread, args.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
  std::ignore = args.release();
  thread_ = thread;
}

InternalThread& InternalThread::operator=(InternalThread&& other) noexcept {
  WaitFor(0);
  ended_ = std::move(other.ended_);
  thread_ = std::exchange(other.thread_, std::nullopt);
  return *this;
}

bool InternalThread::WaitFor(int64_t timeout_ns) {
  const bool ended = !ended_.valid() ||
                     ended_.wait_for(std::chrono::nanoseconds(timeout_ns)) ==
                         std::future_status::ready;
  if (ended) Join();
  if (const auto thread = std::exchange(thread_, std::nullopt)) {
    pthread_detach(*thread);
  }
  return ended;
}

void InternalThread::Join() {
  if (thread_ && pthread_equal(*thread_, pthread_self()) == 0) {
    pthread_join(*thread_, nullptr);
    thread_.reset();
  }
}

void UseOwnDescriptorTable() {
  constexpr int kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  syscall(kCloseRange, 0U, ~0U, kUnshare);
}

bool OnlyInternalThreadsRemain() {
  // Opening a file could take a descriptor number that the program expects to
  // get. So first use a test that needs no descriptor: /proc/self/cwd is
  // readable as long as the main thread lives.
  std::array<char, 1> target = {};
  if (readlink("/proc/self/cwd", target.data(), target.size()) >= 0) {
    return false;
  }
  // A directory listing can miss a thread that is created just before its
  // creator ends, so check several times.
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (!NoProgramThreadIsListed()) return false;
  }
  return true;
}

}  // namespace gpuprof::recorder
