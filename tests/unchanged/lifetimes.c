// lifetimes HOW: records 100 NVTX ranges named "work", and then crashes, forks,
// execs, waits for a signal or ends in another way; see main(). The tests check
// that `gpuprof run` keeps the ranges and does not change how the process ends.
// Exit status 50 or 51 means that the program saw a side effect of profiling.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char* program;
static atomic_int signals;
static atomic_bool forks_are_done;

static void Ranges(const char* name, int count) {
  for (int i = 0; i < count; ++i) {
    nvtxRangePushA(name);
    nvtxRangePop();
  }
}

// Prints the pid, which lets the test know that it can send a signal.
static void Ready(void) {
  printf("%d\n", getpid());
  fflush(stdout);
}

static void Wait(void) {
  Ready();
  while (true) pause();
}

static void Crash(void) {
  volatile int* volatile nowhere = NULL;
  *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference)
}

static int Recurse(const volatile int* outer) {
  const volatile int depth = *outer + 1;
  return depth == 0 ? 0 : Recurse(&depth) + depth;
}

// Overflows the stack, after limiting it to 1 MiB.
static void Overflow(void) {
  const struct rlimit small = {1 << 20, 1 << 20};
  setrlimit(RLIMIT_STACK, &small);
  const volatile int start = 1;
  Recurse(&start);
}

static void Reraise(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void Reraising(void) {
  if (signal(SIGTERM, Reraise) != SIG_DFL) exit(50);
  Wait();
}

static void CountSignal(int number) { signals += number != 0 ? 1 : 0; }

// The program must see SIG_DFL and its own handler, never gpuprof's.
static void CrashWithHandler(void) {
  struct sigaction action = {.sa_handler = CountSignal,
                             .sa_flags = SA_RESETHAND};
  sigaction(SIGSEGV, &action, &action);
  if (action.sa_handler != SIG_DFL) exit(50);
  sigaction(SIGSEGV, NULL, &action);
  if (action.sa_handler != CountSignal) exit(51);
  Crash();
}

// Exits with the number of SIGRTMIN signals received.
static void ExitWithCount(int number) { _exit(number != 0 ? signals : 0); }

static void CountSignals(void) {
  struct sigaction counting = {.sa_handler = CountSignal};
  sigfillset(&counting.sa_mask);
  sigaction(SIGRTMIN, &counting, NULL);
  signal(SIGRTMIN + 1, ExitWithCount);
  Wait();
}

static void ExitAtOnce(void) { _exit(3); }

// Makes three exec calls that fail, and then one that succeeds.
static void Exec(void) {
  nvtxRangePushA("around failures");
  execl("/no/such/program", "none", NULL);
  execlp("no-such-program", "none", NULL);
  nvtxRangePop();
  execl("/", "a folder", NULL);
  Ranges("after failed exec", 5);
  if (chdir("/") == 0) execl(program, program, "none", NULL);
}

static void Trap(void) { raise(SIGTRAP); }

static void Daemon(void) {
  if (daemon(1, 1) == 0) _exit(0);
}

static void PopRange(void) { nvtxRangePop(); }

static void QuickExit(void) {
  nvtxRangePushA("work");
  at_quick_exit(PopRange);
  quick_exit(4);
}

static void* RecordUntilForksAreDone(void* count) {
  for (; !forks_are_done; ++*(int*)count) {
    Ranges("busy", 1);
    usleep(10);
  }
  return NULL;
}

// Forks 40 times while two threads record. Prints how many ranges those threads
// recorded.
static void Forks(void) {
  pthread_t threads[2];
  int counts[2] = {0, 0};
  for (int i = 0; i < 2; ++i) {
    pthread_create(&threads[i], NULL, RecordUntilForksAreDone, &counts[i]);
  }
  nvtxRangePushA("around forks");
  for (int i = 0; i < 40; ++i) {
    if (fork() == 0) {
      if (i % 2 == 0) Ranges("child", 10);
      nvtxRangePop();
      _exit(0);
    }
    int status = 1;
    if (wait(&status) < 0 || status != 0) exit(50);
  }
  nvtxRangePop();
  forks_are_done = true;
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  printf("%d\n", counts[0] + counts[1]);
}

// Records a range named after each word on stdin, and echoes the word.
static void RecordInputWords(void) {
  Ready();
  for (char line[64]; scanf("%63s", line) == 1;) {
    Ranges(line, 1);
    puts(line);
    fflush(stdout);
  }
}

// Records 20 push/pop ranges named "step" and 20 start/end ranges named
// "request". The ranges inside them show which ones a profiler recorded.
static void Steps(void) {
  for (int step = 0; step < 20; ++step) {
    char name[16];
    snprintf(name, sizeof(name), "in %d", step);
    nvtxRangePushA("step");
    Ranges(name, 1);
    nvtxRangePop();
    const nvtxRangeId_t range = nvtxRangeStartA("request");
    Ranges("in request", 2);
    nvtxRangeEnd(range);
  }
}

static void EndMainThread(void) { pthread_exit(NULL); }

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kCases[] = {{"wait", Wait},
                {"crash", Crash},
                {"abort", abort},
                {"overflow", Overflow},
                {"reraise", Reraising},
                {"crash-with-handler", CrashWithHandler},
                {"count-signals", CountSignals},
                {"_exit", ExitAtOnce},
                {"exec", Exec},
                {"trap", Trap},
                {"daemon", Daemon},
                {"quick_exit", QuickExit},
                {"forks", Forks},
                {"obey", RecordInputWords},
                {"steps", Steps},
                {"pthread_exit", EndMainThread}};
  program = argv[0];
  const struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  Ranges("work", 100);
  for (size_t i = 0; argc > 1 && i < sizeof(kCases) / sizeof(*kCases); ++i) {
    if (strcmp(argv[1], kCases[i].name) == 0) kCases[i].run();
  }
  return 0;
}
