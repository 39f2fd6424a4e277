// Looks into the libraries that the process has loaded.
#ifndef GPUPROF_LIB_PRELOAD_LIBRARIES_H_
#define GPUPROF_LIB_PRELOAD_LIBRARIES_H_

#include <dlfcn.h>

// All zero for an address in none.
Dl_info OwnerOf(const void* address);

// Also in those loaded with RTLD_LOCAL, as Python's are. It skips this library.
void* FindInAnyLibrary(const char* symbol);

// For each function that a library imports, `choose` gives another to call in
// its place, or null. It does nothing if no library has come since the last
// time.
void RedirectImports(void* (*choose)(const char* symbol));

#endif  // GPUPROF_LIB_PRELOAD_LIBRARIES_H_
