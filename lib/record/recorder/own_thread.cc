#include "record/recorder/own_thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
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
#include "record/recorder/own_calls.h"
#include "record/recorder/producer.h"
#include "record/recorder/unsanitized.h"

namespace gpuprof::recorder {
namespace {

// A task's stat file begins "id (name) state".
bool IsOwnOrEnded(const char* task) {
  std::array<char, 40> path = {};
  absl::SNPrintF(path.data(), path.size(), "/proc/self/task/%s/stat", task);
  const common::FileDescriptor file(open(path.data(), O_RDONLY | O_CLOEXEC));
  std::array<char, 40> start = {};
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): /proc.
  if (read(file.number(), start.data(), start.size() - 1) <= 0) return false;
  const absl::string_view stat = start.data();
  return absl::StartsWith(stat.substr(stat.find('(') + 1), kOwnThreadPrefix) ||
         absl::StrContains(stat, ") Z ");
}

bool AllTasksAreOwnOrEnded() {
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return false;
  const absl::Cleanup closer = [tasks] { closedir(tasks); };
  while (const dirent* task = readdir(tasks)) {
    if (task->d_name[0] != '.' && !IsOwnOrEnded(task->d_name)) return false;
  }
  return true;
}

// The C library takes the program's thread-locals out of each stack.
size_t SizeOfStack() {
  size_t bytes = size_t{1} << 20;
  common::ForEachLoadedObject([&bytes](const common::LoadedObject& object) {
    bytes += object.ThreadLocalBytes();
  });
  return bytes;
}

struct Launch {
  std::string name;
  std::function<void()> body;
  std::promise<void> ended;
};

void* RunThread(void* given) {
  const Unsanitized hidden;
  const std::unique_ptr<Launch> launch(static_cast<Launch*>(given));
  std::fesetenv(FE_DFL_ENV);  // It has inherited the program's traps.
  NeverRecordThisThread();
  const OwnCalls unrecorded;
  pthread_setname_np(pthread_self(), launch->name.c_str());
  launch->body();
  launch->ended.set_value();
  return nullptr;
}

}  // namespace

OwnThread::OwnThread(const char* job, std::function<void()> body) {
  const Unsanitized unseen;
  sigset_t all;
  sigfillset(&all);
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &all, &before);  // The new thread inherits it.
  // Past libgpuprof_preload.so, which keeps the signal of sampling open.
  const uint64_t urgent = uint64_t{1} << (SIGURG - 1);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &urgent, nullptr, sizeof(urgent));
  const absl::Cleanup restore = [&before] {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  auto launch = std::make_unique<Launch>(
      Launch{absl::StrCat(kOwnThreadPrefix, job), std::move(body), {}});
  ended_ = launch->ended.get_future();
  // Once only, since a forked child may find the loader locked.
  static constinit std::atomic<size_t> stack_bytes = 0;
  if (stack_bytes == 0) stack_bytes = SizeOfStack();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread = {};
  const int error =
      pthread_create(&thread, &attributes, RunThread, launch.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
  std::ignore = launch.release();
  thread_ = thread;
}

OwnThread& OwnThread::operator=(OwnThread&& other) noexcept {
  WaitFor(0);
  ended_ = std::move(other.ended_);
  thread_ = std::exchange(other.thread_, std::nullopt);
  return *this;
}

bool OwnThread::WaitFor(int64_t timeout_ns) {
  const bool ended = !ended_.valid() ||
                     ended_.wait_for(std::chrono::nanoseconds(timeout_ns)) ==
                         std::future_status::ready;
  if (ended) Join();
  if (const auto thread = std::exchange(thread_, std::nullopt)) {
    pthread_detach(*thread);
  }
  return ended;
}

void OwnThread::Join() {
  if (thread_ && pthread_equal(*thread_, pthread_self()) == 0) {
    pthread_join(*thread_, nullptr);
    thread_.reset();
  }
}

bool OnlyOwnThreadsRemain() {
  // Opening a file could take a descriptor number that the program counts on,
  // so first ask in a way that needs none: the link goes with the main thread.
  std::array<char, 1> target = {};
  if (readlink("/proc/self/cwd", target.data(), target.size()) >= 0) {
    return false;
  }
  // A listing can miss a thread that another starts just before it ends.
  for (int look = 0; look < 3; ++look) {
    if (!AllTasksAreOwnOrEnded()) return false;
  }
  return true;
}

}  // namespace gpuprof::recorder
