// libgpuprof_os.so: interposes on the libc functions in which a thread can
// block, and logs slow calls to a lock-free ring buffer. It takes no lock and
// allocates no memory, because allocators and signal handlers call these
// functions too. `gpuprof run` preloads it for the option `trace=os`, and
// libgpuprof.so reads the log through os_log.h.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record/preload/os_log.h"

// The number of entries in the ring buffer.
enum { kCapacity = 1 << 16 };

typedef struct {
  // The entry's position in the log plus 1, stored once `call` is written.
  _Atomic uint64_t sequence;
  GpuprofOsCall call;
} Entry;

static Entry entries[kCapacity];
// The numbers of entries that writers have reserved and the reader has
// consumed.
static _Atomic uint64_t write_index;
static _Atomic uint64_t read_index;
static _Atomic uint64_t dropped;
// Shorter calls are not logged. Negative while logging is off.
static _Atomic int64_t min_duration_ns = -1;
static _Thread_local bool is_ignored __attribute__((tls_model("initial-exec")));

// NOLINTBEGIN(readability-identifier-naming)
void gpuprof_os_set_threshold(int64_t threshold_ns) {
  // Discard old entries: after a fork, a reserved entry may never be written.
  if (threshold_ns >= 0) {
    read_index = write_index;
    dropped = 0;
  }
  min_duration_ns = threshold_ns;
}

bool gpuprof_os_take(GpuprofOsCall* call) {
  const Entry* entry = &entries[read_index % kCapacity];
  if (entry->sequence != read_index + 1) return false;
  *call = entry->call;
  ++read_index;
  return true;
}

uint64_t gpuprof_os_take_dropped(void) { return atomic_exchange(&dropped, 0); }

bool gpuprof_os_ignore_this_thread(bool ignore) {
  const bool was_ignored = is_ignored;
  is_ignored = ignore;
  return was_ignored;
}
// NOLINTEND(readability-identifier-naming)

static int64_t NowNs(void) {
  struct timespec now = {0, 0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// Returns the start time, or zero if the call is not to be timed.
static int64_t BeginCall(void) {
  return min_duration_ns < 0 || is_ignored ? 0 : NowNs();
}

// Logs the call if it was slow enough, or counts it as dropped if the log is
// full.
static void EndCall(const char* name, int64_t start_ns) {
  if (start_ns == 0) return;
  const int64_t ns = NowNs() - start_ns;
  const int64_t threshold_ns = min_duration_ns;
  if (threshold_ns < 0 || ns < threshold_ns) return;
  const GpuprofOsCall call = {name, start_ns, ns,
                              (uint32_t)syscall(SYS_gettid)};
  uint64_t index = write_index;
  do {
    if (index >= read_index + kCapacity) {
      ++dropped;
      return;
    }
  } while (!atomic_compare_exchange_weak(&write_index, &index, index + 1));
  entries[index % kCapacity].call = call;
  entries[index % kCapacity].sequence = index + 1;
}

// The wrappers ignore the real signatures and forward six argument registers.
typedef intptr_t Word;
typedef Word (*Function)(Word, ...);
#define WORDS Word a, Word b, Word c, Word d, Word e, Word f

static void ResolveAll(void);

static bool InSameLibrary(const void* first, const void* second) {
  Dl_info one;
  Dl_info other;
  return dladdr(first, &one) != 0 && dladdr(second, &other) != 0 &&
         one.dli_fbase == other.dli_fbase;
}

// Returns the next definition of `symbol` after the one in libgpuprof_os.so,
// and caches it.
static Function ResolveNext(_Atomic Function* cache, const char* symbol) {
  Function next = *cache;
  if (next != NULL) return next;
  const int saved_errno = errno;
  ResolveAll();
  *(void**)&next = dlsym(RTLD_NEXT, symbol);
  // For these two functions, dlsym may return glibc's compatibility version
  // from before 2003, so ask for the current version. But do not bypass another
  // library's interceptor, such as ThreadSanitizer's.
  if (__builtin_strcmp(symbol, "pthread_cond_wait") == 0 ||
      __builtin_strcmp(symbol, "pthread_cond_timedwait") == 0) {
    void* current = dlvsym(RTLD_NEXT, symbol, "GLIBC_2.3.2");
    if (InSameLibrary(current, *(void**)&next)) *(void**)&next = current;
  }
  errno = saved_errno;
  return *cache = next;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming,performance-no-int-to-ptr,misc-use-internal-linkage)
// Defines a wrapper that is exported as `symbol` and logged as `name`. It runs
// `prologue` first.
#define WRAPPER(symbol, name, prologue)                         \
  static _Atomic Function next_##symbol;                        \
  __attribute__((visibility("default")))                        \
  Word Timed_##symbol(WORDS) __asm__(#symbol);                  \
  Word Timed_##symbol(WORDS) {                                  \
    prologue;                                                   \
    const Function next = ResolveNext(&next_##symbol, #symbol); \
    if (next == NULL) return errno = ENOSYS, -1;                \
    const int64_t start_ns = BeginCall();                       \
    const Word result = next(a, b, c, d, e, f);                 \
    EndCall(#name, start_ns);                                   \
    return result;                                              \
  }
#define TIMED_AS(symbol, name) WRAPPER(symbol, name, (void)0)
#define TIMED(symbol) TIMED_AS(symbol, symbol)
// Lock wrappers call `trylock` first. An uncontended lock then needs no clock
// read, and no dlsym inside an allocator that is starting up. Once ResolveAll
// has run, the wrapper calls the `trylock` that follows libgpuprof_os.so in the
// search order, and not the first one. The first may be ThreadSanitizer's,
// which has already intercepted this lock call and would see the lock taken
// twice.
#define LOCK(symbol, trylock)                                          \
  static _Atomic Function next_##trylock;                              \
  WRAPPER(symbol, symbol, const Function try_next = next_##trylock;    \
          const int status =                                           \
              try_next != NULL ? (int)try_next(a) : trylock((void*)a); \
          if (status != EBUSY) return status)
#include "record/preload/os_functions.inc"

// Resolves all functions at once, because dlsym is not safe in a signal
// handler, after vfork, or while another thread runs constructors. Another
// library's constructor may run before this one and start a thread, so the
// first call of any wrapper, including pthread_create, also runs ResolveAll.
__attribute__((constructor)) static void ResolveAll(void) {
  static atomic_flag has_run = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&has_run)) return;
#undef WRAPPER
#undef LOCK
#define WRAPPER(symbol, name, prologue) ResolveNext(&next_##symbol, #symbol);
#define LOCK(symbol, trylock)           \
  ResolveNext(&next_##symbol, #symbol); \
  ResolveNext(&next_##trylock, #trylock);
#include "record/preload/os_functions.inc"
  // Clear the error, since an older libc lacks some of the functions.
  dlerror();
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming,performance-no-int-to-ptr,misc-use-internal-linkage)
