// Keeps NVTX's one-time initialisation safe beside fork and on small stacks.
//
// Each binary that uses NVTX has a word that says "not begun", "begun" or
// "done". Between the last two NVTX reads NVTX_INJECTION64_PATH, loads that
// library and calls it, while other threads spin. A child that is forked in
// between would spin for ever. So gpuprof is loaded inside getenv, where forks
// wait for it, and a child that was forked in the short rest gets the word set
// back.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record/preload/own_stack.h"
#include "record/preload/preload.h"

enum { kMaxCallers = 8, kMaxWaits = 20000, kWaitNs = 100000 };
enum { kNotBegun = 0, kBegun = 1 };

// How nvtxGlobals_t of NVTX 3 begins.
typedef struct {
  uint32_t state;
  size_t callbacks_size;
  void* get_function_table;
  size_t version_size;
  uint32_t version;
} NvtxGlobals;

// Code that has asked for the variable, and may not have finished with it.
typedef struct {
  _Atomic(const void*) code;
  _Atomic time_t until;
} Caller;

static Caller callers[kMaxCallers];
static atomic_uint next_caller;
static atomic_int loading;
static atomic_int forking;
static atomic_bool loaded;

static time_t Seconds(void) {
  struct timespec now = {0, 0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

// The wait is bounded, since the other thread may need a lock of this one's.
static void AwaitZero(const atomic_int* count) {
  const struct timespec pause = {0, kWaitNs};
  for (int waits = 0; *count != 0 && waits < kMaxWaits; ++waits) {
    syscall(SYS_nanosleep, &pause, NULL);
  }
}

static void Load(void* path) {
  ++loading;
  if (forking != 0) {
    --loading;
    AwaitZero(&forking);
    ++loading;
  }
  loaded = dlopen(path, RTLD_LAZY) != NULL;
  --loading;
  // A fork that has been waiting does not run the library's own fork handlers.
  // So the library must not be used until that fork is over.
  AwaitZero(&forking);
}

static void OnNvtxStarting(const void* code, char* library) {
  const int error = errno;
  Caller* caller = &callers[next_caller++ % kMaxCallers];
  caller->until = INT32_MAX;
  caller->code = code;
  if (!loaded) gpuprof_call_on_own_stack(Load, library);
  caller->until = Seconds() + 2;
  errno = error;
}

static void SetBackIn(char* data, size_t size) {
  const size_t align = _Alignof(NvtxGlobals);
  for (size_t at = -(uintptr_t)data % align; at + sizeof(NvtxGlobals) <= size;
       at += align) {
    NvtxGlobals* nvtx = (NvtxGlobals*)(data + at);
    if (nvtx->state == kBegun && nvtx->callbacks_size == 16 &&
        nvtx->version_size == 24 && nvtx->version == 3) {
      nvtx->state = kNotBegun;
    }
  }
}

static void SetBackInBinaryOf(const void* code, size_t most_bytes) {
  Dl_info info;
  struct link_map* map = NULL;
  if (dladdr1(code, &info, (void**)&map, RTLD_DL_LINKMAP) == 0) return;
  const ElfW(Ehdr)* header = info.dli_fbase;
  const ElfW(Phdr)* segments =
      (const ElfW(Phdr)*)((const char*)header + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_W) != 0 &&
        segments[i].p_filesz <= most_bytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      SetBackIn((char*)(map->l_addr + segments[i].p_vaddr),
                segments[i].p_filesz);
    }
  }
}

static void BeforeFork(void) {
  ++forking;
  AwaitZero(&loading);
}

static void AfterForkInParent(void) { --forking; }

static void AfterForkInChild(void) {
  forking = 0;
  loading = 0;
  for (Caller* caller = callers; caller != callers + kMaxCallers; ++caller) {
    const void* code = atomic_exchange(&caller->code, NULL);
    if (code != NULL && Seconds() < caller->until) {
      SetBackInBinaryOf(code, SIZE_MAX);
    }
  }
  // A thread may also have begun, and not reached getenv. Only the program's
  // own data is small enough to be searched after every fork.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!loaded) SetBackInBinaryOf((const void*)getauxval(AT_ENTRY), 64 << 10);
}

__attribute__((constructor)) static void WatchForks(void) {
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

// It reads the variables itself: allocators call it before dlsym may be used.
// NOLINTNEXTLINE(misc-use-internal-linkage,readability-inconsistent-declaration-parameter-name)
EXPORTED char* getenv(const char* name) {
  const size_t length = strlen(name);
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (length == 0 || **entry != *name || strncmp(*entry, name, length) != 0 ||
        (*entry)[length] != '=') {
      continue;
    }
    char* value = *entry + length + 1;
    if (strcmp(name, "NVTX_INJECTION64_PATH") == 0 &&
        strstr(value, "libgpuprof.so") != NULL) {
      OnNvtxStarting(__builtin_return_address(0), value);
    }
    return value;
  }
  return NULL;
}
