// busy CASE: workloads for the tests of CPU sampling and of --trace=os in
// tests/e2e/test_cpu_samples.py. Functions use fixed amounts of CPU time, which
// give the expected shares. A nonzero exit status means that profiling
// disturbed the program. The tests look for these function names, and for the
// line marked "churns".
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
// Placed after a call, this prevents a tail call, so the caller stays on the
// stack.
#define COMPILER_BARRIER() __asm__ volatile("" ::: "memory")

static double CpuSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void Churn(void) {
  for (int i = 0; i < 500000; ++i) COMPILER_BARRIER();  // churns
}

// Uses `seconds` of this thread's CPU time.
NOINLINE static void Burn(double seconds) {
  for (const double end = CpuSeconds() + seconds; CpuSeconds() < end;) Churn();
}

// Three and One use CPU time in the ratio 3 to 1.
NOINLINE static void Three(void) {
  Burn(0.9);
  COMPILER_BARRIER();
}

NOINLINE static void One(void) {
  Burn(0.3);
  COMPILER_BARRIER();
}

// Recurses with variable-size, over-aligned frames, which are hard to unwind.
NOINLINE static void Descend(int depth) {  // NOLINT(misc-no-recursion)
  char sized[depth + 1];
  _Alignas(64) char aligned[64];
  depth == 0 ? Three() : Descend(depth - 1);
  __asm__ volatile("" : : "r"(sized), "r"(aligned) : "memory");
}

static void* Worker(void* blocks) {
  pthread_setname_np(pthread_self(), "worker");
  One();
  return blocks;
}

// Runs `body` on a new thread while this thread runs `meanwhile`.
static void InAThread(void* (*body)(void*), void (*meanwhile)(void)) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, NULL);
  meanwhile();
  pthread_join(thread, NULL);
}

static void Deeply(void) { Descend(40); }
static void Split(void) { InAThread(Worker, Deeply); }

// Whether a large perf_event ring buffer is mapped into this process.
static bool HasPerfRing(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  bool found = false;
  for (char line[512];
       maps != NULL && fgets(line, sizeof(line), maps) != NULL;) {
    char* rest = NULL;
    const unsigned long begin = strtoul(line, &rest, 16);
    const unsigned long bytes = strtoul(rest + 1, NULL, 16) - begin;
    found |= bytes > 1000000 && strstr(line, "perf_event") != NULL;
  }
  if (maps != NULL) fclose(maps);
  return found;
}

NOINLINE static void WithALargeFrame(void) {
  char large[64 << 10];
  Three();
  __asm__ volatile("" : : "r"(large) : "memory");
}

// Saves all registers and does nothing else, so samples often hit its prologue
// and epilogue.
NOINLINE static void Brief(void) {
  __builtin_unwind_init();
  COMPILER_BARRIER();
}

// Runs with a shallow stack, and then with a 64 KiB frame. A sample in a perf
// ring buffer holds only a limited copy of the stack, which that frame exceeds.
// Prints whether a ring buffer is in use after each phase.
static void Deepens(void) {
  for (const double end = CpuSeconds() + 0.6; CpuSeconds() < end;) {
    for (int i = 0; i < 100000; ++i) Brief();
  }
  const bool before = HasPerfRing();
  WithALargeFrame();
  printf("rings: %d, then %d\n", (int)before, (int)HasPerfRing());
}

static void OnAlarm(int number) {
  (void)number;
  One();
  COMPILER_BARRIER();
}

static void InAHandler(void) {
  signal(SIGALRM, OnAlarm);
  raise(SIGALRM);
  COMPILER_BARRIER();
}

// Spends 0.9 s of CPU time in the Linux kernel, reading /dev/zero, and then 0.3
// s in One.
static void InTheKernel(void) {
  static char zeros[1 << 20];
  const int file = open("/dev/zero", O_RDONLY);
  for (const double end = CpuSeconds() + 0.9; CpuSeconds() < end;) {
    if (read(file, zeros, sizeof(zeros)) != sizeof(zeros)) exit(1);
  }
  One();
}

static atomic_bool finished;

static void* LoadAndAllocate(void* unused) {
  while (!finished) {
    void* library = dlopen("libresolv.so.2", RTLD_NOW);
    if (library == NULL || dlclose(library) != 0) exit(1);
    void* volatile block = malloc(100000);
    free(block);
  }
  return unused;
}

// Checks that sampling interrupts no system call: waitpid, nanosleep and poll
// fail with EINTR if a signal handler runs during them.
static void ForkAndSleep(void) {
  const struct timespec moment = {0, 1000};
  for (int i = 0; i < 300; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    if (waitpid(child, NULL, 0) != child) exit(2);
    for (int j = 0; j < 20; ++j) {
      Burn(0.00005);
      if (nanosleep(&moment, NULL) != 0) exit(3);
    }
    if (poll(NULL, 0, 1) != 0) exit(4);
  }
  finished = true;
}

static void LoaderAndSyscalls(void) {
  InAThread(LoadAndAllocate, ForkAndSleep);
}

// Blocks all signals and accepts them only while waiting, as servers do. No
// sampling signal may be pending then.
static void Masked(void) {
  const struct timespec moment = {0, 1000000};
  sigset_t all;
  sigset_t none;
  sigfillset(&all);
  sigemptyset(&none);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  One();
  if (sigtimedwait(&all, NULL, &moment) != -1) exit(1);
  One();
  if (ppoll(NULL, 0, &moment, &none) != 0) exit(2);
}

// Blocks SIGURG, the signal that gpuprof samples with.
static void BlocksTheSignal(void) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGURG);
  pthread_sigmask(SIG_BLOCK, &only, NULL);
  InAThread(Worker, One);
}

static void InAChild(void) {
  if (fork() != 0) exit(wait(NULL) < 0);
  One();
  _exit(0);
}

// Runs on a coroutine stack of 1 KiB with a guard page below it.
static void OnASmallStack(void) {
  enum { kPage = 4096 };
  char* memory = mmap(NULL, 2 * (size_t)kPage, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, kPage, PROT_NONE);
  Burn(0.001);  // Bind symbols first, because lazy binding needs more stack.
  ucontext_t caller;
  ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = memory + kPage, .ss_size = 1024};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, One, 0);
  swapcontext(&caller, &coroutine);
}

static void* SleepBriefly(void* unused) {
  usleep(3000);
  return unused;
}

static void ReopenInput(void) {
  for (int i = 0; i < 1000; ++i) {
    close(0);
    if (open("/dev/null", O_RDONLY) != 0) exit(1);
  }
}

// Relies on open() returning the lowest free file descriptor while threads
// start and end. The sampler must not take that descriptor.
static void ReliesOnLowestFd(void) {
  for (int i = 0; i < 150; ++i) InAThread(SleepBriefly, ReopenInput);
}

static void Ignore(int number) { (void)number; }

// Installs its own SIGURG handler, which gpuprof must leave in place.
static void TakesTheSignal(void) {
  signal(SIGURG, Ignore);
  One();
  if (signal(SIGURG, SIG_DFL) != Ignore) exit(1);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int stage;

static void* ContendForLock(void* unused) {
  pthread_mutex_lock(&lock);
  stage = 1;
  pthread_cond_signal(&changed);
  pthread_mutex_unlock(&lock);
  while (!finished) sched_yield();
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  return unused;
}

// Blocking calls for --trace=os: one condition wait, one contended lock, 3
// sleeps, a poll and 7 writes.
static void Block(void) {
  pthread_t thread;
  pthread_mutex_lock(&lock);
  pthread_create(&thread, NULL, ContendForLock, NULL);
  while (stage == 0) pthread_cond_wait(&changed, &lock);
  finished = true;
  for (int i = 0; i < 3; ++i) usleep(100000);
  pthread_mutex_unlock(&lock);
  pthread_join(thread, NULL);
  poll(NULL, 0, 50);
  const int file = open("written", O_WRONLY | O_CREAT, 0640);
  for (int i = 0; i < 7; ++i) {
    if (write(file, "x", 1) != 1) exit(1);
  }
  if (open("absent", O_RDONLY) != -1 || errno != ENOENT) exit(2);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kCases[] = {{"split", Split},
                {"deepens", Deepens},
                {"handler", InAHandler},
                {"kernel", InTheKernel},
                {"delicate", LoaderAndSyscalls},
                {"masked", Masked},
                {"takes", TakesTheSignal},
                {"block", Block},
                {"blocks", BlocksTheSignal},
                {"child", InAChild},
                {"small", OnASmallStack},
                {"numbers", ReliesOnLowestFd}};
  for (size_t i = 0; argc > 1 && i < sizeof(kCases) / sizeof(*kCases); ++i) {
    if (strcmp(argv[1], kCases[i].name) == 0) kCases[i].run();
  }
  return 0;
}
