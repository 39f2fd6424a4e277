// tight_limits CASE: situations in which a profiler can easily harm a program:
// a fork during the first NVTX call, little stack, and little address space. It
// prints measurements on which tests/e2e/test_tight_limits.py sets bounds.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/stack_use.h"

static void Range(void) {
  nvtxRangePushA("range");
  nvtxRangePop();
}

static void OtherCalls(void) {
  nvtxMarkW(L"wide");
  nvtxRangeEnd(nvtxRangeStartA("started"));
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxDomainRegisterStringA(domain, "registered");
  nvtxNameOsThreadA((uint32_t)gettid(), "worker");
}

// Repeats the dlopen and dlsym that NVTX's header makes in the first NVTX call,
// to load the profiler. Their stack use is the baseline, which gpuprof cannot
// avoid.
static void OpenTool(void) {
  void* tool = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
  if (dlsym(tool, "InitializeInjectionNvtx2") == NULL) abort();
}

static void* RangeOnThread(void* unused) {
  Range();
  return unused;
}

// Forks while another thread makes the first NVTX call. Prints how many of the
// children hung or crashed.
static void ForkDuringFirstCall(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, RangeOnThread, NULL);
  for (int child = 0; child < 8; ++child) {
    if (fork() == 0) {
      alarm(20);
      Range();
      _exit(0);
    }
    usleep(50);
  }
  int hung = 0;
  for (int status = 0; wait(&status) > 0;) hung += status != 0;
  pthread_join(thread, NULL);
  printf("%d\n", hung);
}

// Prints the size of the largest writable mapping, in KiB.
static void PrintLargestMapping(void) {
  FILE* maps = fopen("/proc/self/maps", "re");
  if (maps == NULL) return;
  size_t largest = 0;
  for (char line[4096]; fgets(line, sizeof(line), maps) != NULL;) {
    char* rest = NULL;
    const size_t from = strtoull(line, &rest, 16);
    const size_t bytes = strtoull(rest + 1, &rest, 16) - from;
    if (rest[2] == 'w' && bytes > largest) largest = bytes;
  }
  fclose(maps);
  printf("%zu\n", largest >> 10);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "fork") == 0) ForkDuringFirstCall();
  if (strcmp(argv[1], "stack") == 0) {
    printf("%zu\n", StackUseOf(Range));
    printf("%zu\n", StackUseOf(OtherCalls));
    printf("%zu\n", StackUseOf(OpenTool));
  }
  if (strcmp(argv[1], "mappings") == 0) {
    Range();
    PrintLargestMapping();
  }
  return 0;
}
