// Symbol lookup and GOT patching in the shared objects that the process has
// loaded. Part of libgpuprof_mpi.so.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_LIBRARIES_H_
#define GPUPROF_LIB_RECORD_PRELOAD_LIBRARIES_H_

#include <dlfcn.h>
#include <stdint.h>

// Returns dladdr's result, which is all zero if no object contains `address`.
Dl_info ObjectAt(const void* address);

// Looks `symbol` up in every loaded library except libgpuprof_mpi.so, including
// those loaded with RTLD_LOCAL, such as Python extension modules. Null if not
// found.
void* FindInAnyLibrary(const char* symbol);

// The addresses [begin, end).
typedef struct {
  uintptr_t begin;
  uintptr_t end;
} AddressRange;

// Looks `symbol` up in the object that contains the address `caller` and in its
// dependencies, ignoring the definition in libgpuprof_mpi.so. Null if not
// found. `range` receives the caller addresses for which the result is valid.
void* FindForCaller(const void* caller, const char* symbol,
                    AddressRange* range);

// Calls `choose` for each function that a loaded object imports. If `choose`
// returns an address, that address replaces the object's GOT entry for the
// function. Does nothing if no library has been loaded since the last call.
void RedirectImports(void* (*choose)(const char* symbol));

#endif  // GPUPROF_LIB_RECORD_PRELOAD_LIBRARIES_H_
