// Records scopes on several threads and in forked children until it is killed,
// for the tests of recovery in tests/e2e/test_recovery.py.
//
// Usage: killed CHILDREN [CASE]. The file "counts" gets the expected result: a
// pair of 64-bit integers for each worker, with the pid of its process and the
// number of its scopes that have ended. The scopes of worker N are called "work
// N". The last worker of each process runs in a series of short threads. The
// program prints "ready" once every worker has ended a scope.
//
// The CASEs replace the workers:
//   raw-fork  A child of the fork system call, which runs no fork handlers,
//             ends and begins scopes while its parent does. The parent exits
//             normally.
//   names     Ends a scope with a new name, a range and a thread, and crashes.
//   stop      Ends a scope, calls stop(), and is killed.
//   exec      Ends a scope after an exec that failed, and is killed.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>

#include "gpuprof/gpuprof.hpp"

namespace {

constexpr int kWorkers = 3;  // In each process.

struct Worker {
  int64_t pid;
  std::atomic<int64_t> ended;
};

void RecordScopes(int number, Worker& worker, int64_t count) {
  const std::string name = "work " + std::to_string(number);
  for (int64_t i = 0; i < count; ++i) {
    {
      GPUPROF_SCOPE_DYNAMIC(name);
      for (int spin = 0; spin < 300; ++spin) asm volatile("");
    }
    ++worker.ended;
    // The pauses let the drain thread keep up on a small machine.
    if (i % 2000 == 1999) usleep(500);
  }
}

void StartWorkers(int first, Worker* workers) {
  for (int number = first; number < first + kWorkers; ++number) {
    Worker& worker = workers[number];
    worker.pid = getpid();
    std::thread([number, &worker, is_last = number == first + kWorkers - 1] {
      GPUPROF_SCOPE("worker");
      if (!is_last) RecordScopes(number, worker, INT64_MAX);
      while (true) {
        std::thread(RecordScopes, number, std::ref(worker), 100).join();
      }
    }).detach();
  }
}

[[noreturn]] void RunUntilKilled(int children) {
  const int count = kWorkers * (1 + children);
  const int file = open("counts", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, static_cast<off_t>(count * sizeof(Worker))) != 0) {
    _exit(2);
  }
  auto* workers =
      static_cast<Worker*>(mmap(nullptr, count * sizeof(Worker),
                                PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  GPUPROF_SCOPE("main");
  StartWorkers(0, workers);
  // The children are forked while the parent's threads record.
  for (int child = 1; child <= children; ++child) {
    if (fork() != 0) continue;
    gpuprof::start();
    StartWorkers(child * kWorkers, workers);
    while (true) pause();
  }
  for (int number = 0; number < count; ++number) {
    while (workers[number].ended == 0) usleep(100);
  }
  puts("ready");
  fflush(stdout);
  while (true) pause();
}

int ForkWithoutHandlers() {
  pid_t child = 0;
  {
    GPUPROF_SCOPE("around the fork");
    child = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  }
  gpuprof_scope_end(0);
  for (int i = 0; i < 100'000; ++i) {
    GPUPROF_SCOPE_DYNAMIC(child == 0 ? "child" : "parent");
  }
  if (child == 0) _exit(0);
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? 0 : 1;
}

void CrashAfterNewNames() {
  const gpuprof::Range open("open range");
  { const gpuprof::Range ended("ended range"); }
  std::thread([] {
    gpuprof::set_thread_name("helper");
    GPUPROF_SCOPE("on the helper");
  }).join();
  GPUPROF_SCOPE("crashing");
  { GPUPROF_SCOPE_DYNAMIC(std::string(50'000, 'x')); }
  GPUPROF_COUNTER("loss", 0.25);
  raise(SIGSEGV);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string test_case = argc > 2 ? argv[2] : "";
  gpuprof::start();
  if (test_case == "raw-fork") return ForkWithoutHandlers();
  if (test_case == "names") CrashAfterNewNames();
  if (test_case == "stop") {
    { GPUPROF_SCOPE("before stop"); }
    gpuprof::stop();
    raise(SIGKILL);
  }
  if (test_case == "exec") {
    execl("/no/such/program", "none", nullptr);
    { GPUPROF_SCOPE("after exec"); }
    raise(SIGKILL);
  }
  RunUntilKilled(std::stoi(argv[1]));
}
