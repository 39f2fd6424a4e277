// libgpuprof_mpi.so: stands in front of any MPI, and hands each call to the
// wrapper for that MPI in libgpuprof.so. It knows none of MPI's types, and
// loads nothing until the first call.
//
// It has the PMPI_ names too, because Fortran's bindings call those. Another
// tool that has the MPI_ names comes first, and its calls are recorded.
//
// It has only the names of MPI 3, since programs such as mpi4py take a name to
// mean that their MPI has the function. Calls of later ones are redirected.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "record/preload/libraries.h"
#include "record/preload/mpi_attach.h"
#include "record/preload/preload.h"

// No function has more arguments, and each is a pointer or an integer. Those
// that a caller did not pass are only read; see -fno-optimize-sibling-calls.
typedef uintptr_t Word;
#define PARAMETERS                                                        \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, \
      Word j, Word k, Word l, Word m
typedef int (*Function)(PARAMETERS);

static pthread_once_t attached = PTHREAD_ONCE_INIT;
static GpuprofWrapMpi wrap;
static void* mpi_base;
static bool has_mpi4;

static void* Find(const char* symbol) {
  void* found = dlsym(RTLD_NEXT, symbol);
  return found != NULL ? found : FindInAnyLibrary(symbol);
}

static void* LoadRecorder(void) {
  static const char kName[] = "libgpuprof.so.0";
  void* loaded = dlopen(kName, RTLD_LAZY | RTLD_NOLOAD);
  if (loaded != NULL) return loaded;
  const char* own = OwnerOf((void*)&wrap).dli_fname;
  const char* slash = own == NULL ? NULL : strrchr(own, '/');
  char path[PATH_MAX];
  snprintf(path, sizeof(path), "%.*s%s",
           slash == NULL ? 0 : (int)(slash + 1 - own), slash == NULL ? "" : own,
           kName);
  return dlopen(path, RTLD_NOW);
}

static void Attach(void) {
  const Dl_info mpi = OwnerOf(Find("PMPI_Init"));
  void* recorder = LoadRecorder();
  __typeof__(&gpuprof_detail_attach_mpi) attach = NULL;
  if (recorder != NULL) {
    *(void**)&attach = dlsym(recorder, "gpuprof_detail_attach_mpi");
  }
  if (attach == NULL) {
    fprintf(stderr, "gpuprof: MPI is not recorded: %s\n", dlerror());
  } else if (mpi.dli_fname != NULL) {
    mpi_base = mpi.dli_fbase;
    has_mpi4 = Find("PMPI_Allreduce_init") != NULL;
    wrap = attach(mpi.dli_fname, Find);
  }
}

static int Refuse(PARAMETERS) {
  (void)a, (void)b, (void)c, (void)d, (void)e, (void)f, (void)g, (void)h,
      (void)i, (void)j, (void)k, (void)l, (void)m;
  return -1;
}

// `next` is what the program would have called.
static void* Choose(void* next, const char* profiled) {
  void* real = Find(profiled);
  if (real == NULL || next == NULL) return next;
  pthread_once(&attached, Attach);
  return wrap != NULL && OwnerOf(next).dli_fbase == mpi_base
             ? wrap(profiled + strlen("PMPI_"), real)
             : next;
}

static void* ChooseLater(const char* symbol) {
  const char* name = symbol + (*symbol == 'P' ? 1 : 0);
  if (strncmp(name, "MPI_", strlen("MPI_")) != 0) return NULL;
  void* bound = dlsym(RTLD_DEFAULT, symbol);
  if (OwnerOf(bound != NULL ? bound : Find(symbol)).dli_fbase != mpi_base) {
    return NULL;
  }
  char profiled[128];
  snprintf(profiled, sizeof(profiled), "P%s", name);
  void* real = Find(profiled);
  void* wrapper = real == NULL ? NULL : wrap(name + strlen("MPI_"), real);
  return wrapper == real ? NULL : wrapper;
}

static void RedirectLaterFunctions(void) {
  if (wrap == NULL || !has_mpi4) return;
  const int error = errno;
  RedirectImports(ChooseLater);
  dlerror();
  errno = error;
}

// Libraries that were loaded with RTLD_LOCAL may each have their own, as where
// one has an MPI and another a serial stand-in.
typedef struct Route {
  Extent callers;
  Function function;
  const struct Route* older;
} Route;
typedef _Atomic(const Route*) Routes;

static Function Resolve(const char* profiled, size_t skip, const void* caller,
                        Routes* routes) {
  const int error = errno;
  const char* symbol = profiled + skip;
  Route route = {.callers = {0, UINTPTR_MAX}};
  void* next = dlsym(RTLD_NEXT, symbol);
  if (next == NULL) next = FindFrom(caller, symbol, &route.callers);
  if (next == NULL) next = FindInAnyLibrary(symbol);
  *(void**)&route.function = Choose(next, profiled);
  RedirectLaterFunctions();
  dlerror();
  Route* kept = next == NULL ? NULL : malloc(sizeof(Route));
  if (kept != NULL) {
    *kept = route;
    while (!atomic_compare_exchange_weak(routes, &kept->older, kept)) {
    }
  } else if (next == NULL) {
    fprintf(stderr,
            "gpuprof: the program called %s, which no library of its has\n",
            symbol);
  }
  errno = error;
  return next != NULL ? route.function : Refuse;
}

__attribute__((noinline)) static Function FunctionFor(const char* profiled,
                                                      size_t skip,
                                                      const void* caller,
                                                      Routes* routes) {
  for (const Route* route = *routes; route != NULL; route = route->older) {
    if ((uintptr_t)caller >= route->callers.begin &&
        (uintptr_t)caller < route->callers.end) {
      return route->function;
    }
  }
  return Resolve(profiled, skip, caller, routes);
}

// Copying thirteen words is a tenth of what a call costs. So where it can, an
// entry jumps to its target, which is the route itself once all callers share
// one.
#ifdef __x86_64__
#define FORWARDER(symbol)                                                    \
  static int Forward##symbol(PARAMETERS);                                    \
  __attribute__((used)) _Atomic(Function) target_##symbol = Forward##symbol; \
  EXPORTED __attribute__((naked)) int symbol(void) {                         \
    __asm__("jmp *target_" #symbol "(%rip)");                                \
  }                                                                          \
  static int Forward##symbol(PARAMETERS)
#define SHORTEN(symbol, function) target_##symbol = function
#else
#define FORWARDER(symbol) EXPORTED int symbol(PARAMETERS)
#define SHORTEN(symbol, function) (void)0
#endif

// A library that is loaded late begins by copying or splitting a communicator.
#define FORWARD(symbol, profiled, skip)                                   \
  FORWARDER(symbol) {                                                     \
    static Routes routes;                                                 \
    const bool may_be_first = strncmp(profiled, "PMPI_Comm_", 10) == 0;   \
    if (may_be_first) RedirectLaterFunctions();                           \
    const Route* route = routes;                                          \
    const bool shared = route != NULL && route->callers.begin == 0;       \
    if (shared && !may_be_first) SHORTEN(symbol, route->function);        \
    const Function function =                                             \
        shared ? route->function                                          \
               : FunctionFor(profiled, skip, __builtin_return_address(0), \
                             &routes);                                    \
    return function(a, b, c, d, e, f, g, h, i, j, k, l, m);               \
  }
#define MPI3(name, ...) \
  FORWARD(MPI_##name, "PMPI_" #name, 1) FORWARD(PMPI_##name, "PMPI_" #name, 0)
#define MPI4(name, ...)
#define MPI4_LARGE(name, ...)
#include "record/preload/mpi_functions.inc"
