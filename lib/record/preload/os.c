// Times the C library's calls in which a thread may block. It takes no lock and
// no memory, since allocators and signal handlers call them too.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record/preload/os_log.h"

enum { kRoom = 1 << 16 };

typedef struct {
  _Atomic uint64_t number;  // From 1, once the call is complete.
  GpuprofOsCall call;
} Entry;

static Entry entries[kRoom];
static _Atomic uint64_t claimed;
static _Atomic uint64_t taken;
static _Atomic uint64_t dropped;
static _Atomic int64_t shortest_ns = -1;
static _Thread_local bool ignored __attribute__((tls_model("initial-exec")));

// NOLINTBEGIN(readability-identifier-naming)
void gpuprof_os_log_from(int64_t threshold_ns) {
  // After a fork, an entry may never be completed.
  if (threshold_ns >= 0) {
    taken = claimed;
    dropped = 0;
  }
  shortest_ns = threshold_ns;
}

bool gpuprof_os_take(GpuprofOsCall* call) {
  const Entry* entry = &entries[taken % kRoom];
  if (entry->number != taken + 1) return false;
  *call = entry->call;
  ++taken;
  return true;
}

uint64_t gpuprof_os_take_dropped(void) { return atomic_exchange(&dropped, 0); }

bool gpuprof_os_ignore_this_thread(bool ignore) {
  const bool before = ignored;
  ignored = ignore;
  return before;
}
// NOLINTEND(readability-identifier-naming)

static int64_t Now(void) {
  struct timespec now = {0, 0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// Zero if the call is not to be timed.
static int64_t Begin(void) { return shortest_ns < 0 || ignored ? 0 : Now(); }

static void End(const char* name, int64_t start_ns) {
  if (start_ns == 0) return;
  const int64_t ns = Now() - start_ns;
  const int64_t threshold_ns = shortest_ns;
  if (threshold_ns < 0 || ns < threshold_ns) return;
  const GpuprofOsCall call = {name, start_ns, ns,
                              (uint32_t)syscall(SYS_gettid)};
  uint64_t place = claimed;
  do {
    if (place >= taken + kRoom) {
      ++dropped;
      return;
    }
  } while (!atomic_compare_exchange_weak(&claimed, &place, place + 1));
  entries[place % kRoom].call = call;
  entries[place % kRoom].number = place + 1;
}

// The registers of six arguments are passed on, whatever they hold.
typedef intptr_t Word;
typedef Word (*Function)(Word, ...);
#define WORDS Word a, Word b, Word c, Word d, Word e, Word f

static void FindAll(void);

static bool AreInOneLibrary(const void* first, const void* second) {
  Dl_info one;
  Dl_info other;
  return dladdr(first, &one) != 0 && dladdr(second, &other) != 0 &&
         one.dli_fbase == other.dli_fbase;
}

static Function Find(_Atomic Function* known, const char* symbol) {
  Function next = *known;
  if (next != NULL) return next;
  const int error = errno;
  FindAll();
  *(void**)&next = dlsym(RTLD_NEXT, symbol);
  // For these two, the C library may give a version from before 2003. Another
  // library's stand-in, such as ThreadSanitizer's, must not be passed over.
  if (__builtin_strcmp(symbol, "pthread_cond_wait") == 0 ||
      __builtin_strcmp(symbol, "pthread_cond_timedwait") == 0) {
    void* current = dlvsym(RTLD_NEXT, symbol, "GLIBC_2.3.2");
    if (AreInOneLibrary(current, *(void**)&next)) *(void**)&next = current;
  }
  errno = error;
  return *known = next;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming,performance-no-int-to-ptr,misc-use-internal-linkage)
#define STAND_IN(symbol, name, first)                    \
  static _Atomic Function next_##symbol;                 \
  __attribute__((visibility("default")))                 \
  Word Timed_##symbol(WORDS) __asm__(#symbol);           \
  Word Timed_##symbol(WORDS) {                           \
    first;                                               \
    const Function next = Find(&next_##symbol, #symbol); \
    if (next == NULL) return errno = ENOSYS, -1;         \
    const int64_t start_ns = Begin();                    \
    const Word result = next(a, b, c, d, e, f);          \
    End(#name, start_ns);                                \
    return result;                                       \
  }
#define TIMED_AS(symbol, name) STAND_IN(symbol, name, (void)0)
#define TIMED(symbol) TIMED_AS(symbol, symbol)
// A free lock needs no clock, and no dlsym inside an allocator that starts up.
// Once it is known, the next library's attempt is used: ThreadSanitizer may
// stand before this one, and has then seen the lock being taken already.
#define LOCK(symbol, attempt)                                           \
  static _Atomic Function next_##attempt;                               \
  STAND_IN(symbol, symbol, const Function try_next = next_##attempt;    \
           const int tried =                                            \
               try_next != NULL ? (int)try_next(a) : attempt((void*)a); \
           if (tried != EBUSY) return tried)
#include "record/preload/os_functions.inc"

// dlsym is not safe in a signal handler, after vfork, or while another thread
// runs constructors. One that runs before this may start a thread, so the first
// call of any, pthread_create among them, finds all.
__attribute__((constructor)) static void FindAll(void) {
  static atomic_flag begun = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&begun)) return;
#undef STAND_IN
#undef LOCK
#define STAND_IN(symbol, name, first) Find(&next_##symbol, #symbol);
#define LOCK(symbol, attempt)    \
  Find(&next_##symbol, #symbol); \
  Find(&next_##attempt, #attempt);
#include "record/preload/os_functions.inc"
  dlerror();  // An older C library lacks some.
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming,performance-no-int-to-ptr,misc-use-internal-linkage)
