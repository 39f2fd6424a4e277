// Makes NVTX's one-time initialization safe during fork and on small stacks.
// Part of libgpuprof_preload.so.
//
// Each binary that uses NVTX has its own state: fresh, started or complete.
// While the state is "started", NVTX reads NVTX_INJECTION64_PATH, loads and
// calls the tool library that the variable names, and other threads spin. A
// child forked in that state would spin forever. So this file interposes on
// getenv and loads libgpuprof.so when NVTX reads the variable, while making
// forks wait. A child forked during the short remainder of the initialization
// has the state reset to "fresh". The load runs on a separate stack
// (own_stack.h), because the calling thread's stack may be too small for it.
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

#include "record/preload/old_kokkos.h"
#include "record/preload/own_stack.h"
#include "record/preload/preload.h"

// WaitUntilZero sleeps at most kMaxWaits times for kWaitNs, 2 s in total.
enum { kMaxCallers = 8, kMaxWaits = 20000, kWaitNs = 100000 };
// Values of NvtxGlobals::state.
enum { kFresh = 0, kStarted = 1 };

// The leading fields of NVTX 3's nvtxGlobals_t.
typedef struct {
  uint32_t state;
  size_t callbacks_size;
  void* get_function_table;
  size_t version_size;
  uint32_t version;
} NvtxGlobals;

// A call site that has read NVTX_INJECTION64_PATH. The binary that contains the
// address `code` may still be initializing NVTX until `deadline`, in
// CLOCK_MONOTONIC seconds.
typedef struct {
  _Atomic(const void*) code;
  _Atomic time_t deadline;
} Caller;

// A ring buffer of the most recent callers.
static Caller callers[kMaxCallers];
static atomic_uint next_caller;
// The numbers of threads that are in dlopen of gpuprof, and in fork.
static atomic_int num_loading;
static atomic_int num_forking;
static atomic_bool is_loaded;

static time_t NowSeconds(void) {
  struct timespec now = {0, 0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

// Waits until `count`, which is num_loading or num_forking, is zero. Times out
// after about 2 s, because a thread that is loading or forking may need a lock
// that this thread holds, which would be a deadlock.
static void WaitUntilZero(const atomic_int* count) {
  const struct timespec pause = {0, kWaitNs};
  for (int waits = 0; *count != 0 && waits < kMaxWaits; ++waits) {
    syscall(SYS_nanosleep, &pause, NULL);
  }
}

// Loads libgpuprof.so from `path`, at a time when no fork is in progress. While
// it waits for a fork, it takes itself out of num_loading, because BeforeFork
// waits for that count to reach zero.
static void LoadRecorder(void* path) {
  ++num_loading;
  if (num_forking != 0) {
    --num_loading;
    WaitUntilZero(&num_forking);
    ++num_loading;
  }
  is_loaded = dlopen(path, RTLD_LAZY) != NULL;
  --num_loading;
  // A fork that was already waiting will not run the fork handlers that
  // libgpuprof.so has just registered. So libgpuprof.so must not be used until
  // that fork is done.
  WaitUntilZero(&num_forking);
}

// `code` is the return address of the getenv call, and so identifies the binary
// whose NVTX is starting. `library` is the path of libgpuprof.so. The deadline
// is unlimited during the load. The rest of the initialization is then assumed
// to take less than 2 s.
static void OnNvtxStarting(const void* code, char* library) {
  const int saved_errno = errno;
  Caller* caller = &callers[next_caller++ % kMaxCallers];
  caller->deadline = INT32_MAX;
  caller->code = code;
  if (!is_loaded) gpuprof_call_on_own_stack(LoadRecorder, library);
  caller->deadline = NowSeconds() + 2;
  errno = saved_errno;
}

// NVTX's state is a hidden symbol, so this scans a data segment for its
// contents: 16 and 24 are the sizes of NVTX's two export tables, and 3 is its
// version. It resets each state that is "started" to "fresh".
static void ResetNvtxState(char* data, size_t size) {
  const size_t align = _Alignof(NvtxGlobals);
  for (size_t at = -(uintptr_t)data % align; at + sizeof(NvtxGlobals) <= size;
       at += align) {
    NvtxGlobals* nvtx = (NvtxGlobals*)(data + at);
    if (nvtx->state == kStarted && nvtx->callbacks_size == 16 &&
        nvtx->version_size == 24 && nvtx->version == 3) {
      nvtx->state = kFresh;
    }
  }
}

// Scans the writable segments of the binary that contains `code`, except those
// larger than `max_bytes`.
static void ResetNvtxInBinary(const void* code, size_t max_bytes) {
  Dl_info info;
  struct link_map* map = NULL;
  if (dladdr1(code, &info, (void**)&map, RTLD_DL_LINKMAP) == 0) return;
  const ElfW(Ehdr)* header = info.dli_fbase;
  const ElfW(Phdr)* segments =
      (const ElfW(Phdr)*)((const char*)header + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_W) != 0 &&
        segments[i].p_filesz <= max_bytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      ResetNvtxState((char*)(map->l_addr + segments[i].p_vaddr),
                     segments[i].p_filesz);
    }
  }
}

static void BeforeFork(void) {
  ++num_forking;
  WaitUntilZero(&num_loading);
}

static void AfterForkInParent(void) { --num_forking; }

// The thread that was initializing NVTX does not exist in the child, so reset
// the state in each binary whose deadline has not passed.
static void AfterForkInChild(void) {
  num_forking = 0;
  num_loading = 0;
  for (Caller* caller = callers; caller != callers + kMaxCallers; ++caller) {
    const void* code = atomic_exchange(&caller->code, NULL);
    if (code != NULL && NowSeconds() < caller->deadline) {
      ResetNvtxInBinary(code, SIZE_MAX);
    }
  }
  // A thread may also have set the state to "started" without reaching getenv
  // yet. Its binary is then unknown, and scanning all libraries after every
  // fork would be too slow. So only the executable's own data segments of up to
  // 64 KiB are scanned.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!is_loaded) ResetNvtxInBinary((const void*)getauxval(AT_ENTRY), 64 << 10);
}

__attribute__((constructor)) static void RegisterForkHandlers(void) {
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

// Searches `environ` instead of calling libc's getenv, because allocators call
// getenv before dlsym can be used.
static char* FindVariable(const char* name) {
  const size_t length = strlen(name);
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (length != 0 && **entry == *name && strncmp(*entry, name, length) == 0 &&
        (*entry)[length] == '=') {
      return *entry + length + 1;
    }
  }
  return NULL;
}

static bool NamesGpuprof(const char* value) {
  return value != NULL && strstr(value, "libgpuprof.so") != NULL;
}

// NOLINTNEXTLINE(misc-use-internal-linkage,readability-inconsistent-declaration-parameter-name)
EXPORTED char* getenv(const char* name) {
  char* value = FindVariable(name);
  if (value == NULL && IsOldKokkosLookingForTool(name)) {
    value = FindVariable("KOKKOS_TOOLS_LIBS");
    return NamesGpuprof(value) ? value : NULL;
  }
  if (strcmp(name, "NVTX_INJECTION64_PATH") == 0 && NamesGpuprof(value)) {
    OnNvtxStarting(__builtin_return_address(0), value);
  }
  return value;
}
