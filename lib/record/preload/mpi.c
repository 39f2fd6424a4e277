// libgpuprof_mpi.so, which `gpuprof run` preloads: interposes on any MPI
// library and forwards each call to the wrapper that libgpuprof.so has for that
// MPI's ABI. libgpuprof_mpi.so uses none of MPI's types, and loads nothing
// until the first MPI call.
//
// It also defines the PMPI_ names, because the Fortran bindings call those. If
// another PMPI tool defines the MPI_ names, calls go to that tool first, and
// the PMPI_ calls that it makes are recorded.
//
// It defines only the functions of MPI 3, because programs such as mpi4py
// assume that MPI supports any function whose symbol exists. MPI 4 functions
// are intercepted by patching the GOTs of their callers.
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

// No MPI function has more than 13 arguments, and each is a pointer or an
// integer. So every function is forwarded as if it took 13 machine words. The
// stack slots of arguments that were not passed belong to the caller: reading
// them is harmless, but a tail call would write to them. This file is therefore
// compiled with -fno-optimize-sibling-calls.
typedef uintptr_t Word;
#define PARAMETERS                                                        \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, \
      Word j, Word k, Word l, Word m
typedef int (*Function)(PARAMETERS);

static pthread_once_t attach_once = PTHREAD_ONCE_INIT;
// Null if MPI is not recorded.
static GpuprofWrapMpi wrap_mpi;
// The load address of the MPI library.
static void* mpi_base;
static bool has_mpi4;

// Returns the definition of `symbol` that the program would use without
// libgpuprof_mpi.so, even if the MPI library was loaded with RTLD_LOCAL. Null
// if there is none.
static void* FindInMpi(const char* symbol) {
  void* found = dlsym(RTLD_NEXT, symbol);
  return found != NULL ? found : FindInAnyLibrary(symbol);
}

// Opens libgpuprof.so: the copy that is already loaded, or else the one in the
// directory of libgpuprof_mpi.so.
static void* LoadRecorder(void) {
  static const char kName[] = "libgpuprof.so.0";
  void* loaded = dlopen(kName, RTLD_LAZY | RTLD_NOLOAD);
  if (loaded != NULL) return loaded;
  const char* own_path = ObjectAt((void*)&wrap_mpi).dli_fname;
  const char* slash = own_path == NULL ? NULL : strrchr(own_path, '/');
  char path[PATH_MAX];
  snprintf(path, sizeof(path), "%.*s%s",
           slash == NULL ? 0 : (int)(slash + 1 - own_path),
           slash == NULL ? "" : own_path, kName);
  return dlopen(path, RTLD_NOW);
}

// Runs once, at the first MPI call. Loads libgpuprof.so and asks it for the
// wrappers that fit the MPI library.
static void Attach(void) {
  const Dl_info mpi = ObjectAt(FindInMpi("PMPI_Init"));
  void* recorder = LoadRecorder();
  __typeof__(&gpuprof_detail_attach_mpi) attach = NULL;
  if (recorder != NULL) {
    *(void**)&attach = dlsym(recorder, "gpuprof_detail_attach_mpi");
  }
  if (attach == NULL) {
    fprintf(stderr, "gpuprof: MPI is not recorded: %s\n", dlerror());
  } else if (mpi.dli_fname != NULL) {
    mpi_base = mpi.dli_fbase;
    // Persistent collectives are new in MPI 4.
    has_mpi4 = FindInMpi("PMPI_Allreduce_init") != NULL;
    wrap_mpi = attach(mpi.dli_fname, FindInMpi);
  }
}

// Stands in for a function that no loaded library defines.
static int ReturnError(PARAMETERS) {
  (void)a, (void)b, (void)c, (void)d, (void)e, (void)f, (void)g, (void)h,
      (void)i, (void)j, (void)k, (void)l, (void)m;
  return -1;
}

// Returns the wrapper for `pmpi_name` if `next`, the function that the program
// would have called, is in the MPI library. Otherwise returns `next`.
static void* ChooseTarget(void* next, const char* pmpi_name) {
  void* real = FindInMpi(pmpi_name);
  if (real == NULL || next == NULL) return next;
  pthread_once(&attach_once, Attach);
  return wrap_mpi != NULL && ObjectAt(next).dli_fbase == mpi_base
             ? wrap_mpi(pmpi_name + strlen("PMPI_"), real)
             : next;
}

// The callback for RedirectImports(). Returns the wrapper for an imported MPI
// function that binds directly to the MPI library, or null. The MPI 3 functions
// bind to libgpuprof_mpi.so instead, so only newer ones qualify.
static void* ChooseMpi4Wrapper(const char* symbol) {
  const char* name = symbol + (*symbol == 'P' ? 1 : 0);
  if (strncmp(name, "MPI_", strlen("MPI_")) != 0) return NULL;
  void* bound = dlsym(RTLD_DEFAULT, symbol);
  if (ObjectAt(bound != NULL ? bound : FindInMpi(symbol)).dli_fbase !=
      mpi_base) {
    return NULL;
  }
  char pmpi_name[128];
  snprintf(pmpi_name, sizeof(pmpi_name), "P%s", name);
  void* real = FindInMpi(pmpi_name);
  void* wrapper = real == NULL ? NULL : wrap_mpi(name + strlen("MPI_"), real);
  return wrapper == real ? NULL : wrapper;
}

static void RedirectMpi4Imports(void) {
  if (wrap_mpi == NULL || !has_mpi4) return;
  const int saved_errno = errno;
  RedirectImports(ChooseMpi4Wrapper);
  dlerror();
  errno = saved_errno;
}

// Where calls of one MPI function go, for one range of caller addresses.
// Libraries loaded with RTLD_LOCAL can need different targets, for example if
// one links a real MPI and another a serial stub. The routes of a function form
// a lock-free list, newest first. A route that begins at 0 serves all callers.
typedef struct Route {
  AddressRange callers;
  Function function;
  const struct Route* next;
} Route;
typedef _Atomic(const Route*) RouteList;

// Finds the target for `caller` and adds it to `routes`. The called symbol is
// `pmpi_name + skip`: `skip` is 1 for the MPI_ name and 0 for the PMPI_ name.
static Function AddRoute(const char* pmpi_name, size_t skip, const void* caller,
                         RouteList* routes) {
  const int saved_errno = errno;
  const char* symbol = pmpi_name + skip;
  Route route = {.callers = {0, UINTPTR_MAX}};
  void* next = dlsym(RTLD_NEXT, symbol);
  if (next == NULL) next = FindForCaller(caller, symbol, &route.callers);
  if (next == NULL) next = FindInAnyLibrary(symbol);
  *(void**)&route.function = ChooseTarget(next, pmpi_name);
  RedirectMpi4Imports();
  dlerror();
  Route* node = next == NULL ? NULL : malloc(sizeof(Route));
  if (node != NULL) {
    *node = route;
    while (!atomic_compare_exchange_weak(routes, &node->next, node)) {
    }
  } else if (next == NULL) {
    fprintf(stderr,
            "gpuprof: the program called %s, which no library defines\n",
            symbol);
  }
  errno = saved_errno;
  return next != NULL ? route.function : ReturnError;
}

__attribute__((noinline)) static Function FindTarget(const char* pmpi_name,
                                                     size_t skip,
                                                     const void* caller,
                                                     RouteList* routes) {
  for (const Route* route = *routes; route != NULL; route = route->next) {
    if ((uintptr_t)caller >= route->callers.begin &&
        (uintptr_t)caller < route->callers.end) {
      return route->function;
    }
  }
  return AddRoute(pmpi_name, skip, caller, routes);
}

// Copying 13 arguments is a tenth of the cost of a call. So on x86-64 each
// exported MPI function is only an indirect jump through target_<symbol>. That
// pointer leads to Forward<symbol>, which looks up the route, until one route
// serves all callers. From then on it leads straight to that route's function.
#ifdef __x86_64__
#define ENTRY_POINT(symbol)                                                  \
  static int Forward##symbol(PARAMETERS);                                    \
  __attribute__((used)) _Atomic(Function) target_##symbol = Forward##symbol; \
  EXPORTED __attribute__((naked)) int symbol(void) {                         \
    __asm__("jmp *target_" #symbol "(%rip)");                                \
  }                                                                          \
  static int Forward##symbol(PARAMETERS)
#define SET_JUMP_TARGET(symbol, function) target_##symbol = function
#else
#define ENTRY_POINT(symbol) EXPORTED int symbol(PARAMETERS)
#define SET_JUMP_TARGET(symbol, function) (void)0
#endif

// Defines the entry point `symbol`. `pmpi_name` and `skip` are as for AddRoute.
// A library that is loaded late typically starts by duplicating or splitting a
// communicator, so every MPI_Comm_* call checks for new libraries whose MPI 4
// imports need patching.
#define FORWARD(symbol, pmpi_name, skip)                                      \
  ENTRY_POINT(symbol) {                                                       \
    static RouteList routes;                                                  \
    const bool is_comm_call = strncmp(pmpi_name, "PMPI_Comm_", 10) == 0;      \
    if (is_comm_call) RedirectMpi4Imports();                                  \
    const Route* route = routes;                                              \
    const bool is_shared = route != NULL && route->callers.begin == 0;        \
    if (is_shared && !is_comm_call) SET_JUMP_TARGET(symbol, route->function); \
    const Function function =                                                 \
        is_shared ? route->function                                           \
                  : FindTarget(pmpi_name, skip, __builtin_return_address(0),  \
                               &routes);                                      \
    return function(a, b, c, d, e, f, g, h, i, j, k, l, m);                   \
  }
// mpi_functions.inc expands one of these three macros for each MPI function.
#define MPI3(name, ...) \
  FORWARD(MPI_##name, "PMPI_" #name, 1) FORWARD(PMPI_##name, "PMPI_" #name, 0)
#define MPI4(name, ...)
#define MPI4_LARGE(name, ...)
#include "record/preload/mpi_functions.inc"
