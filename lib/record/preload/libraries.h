// Looks into the libraries that the process has loaded.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_LIBRARIES_H_
#define GPUPROF_LIB_RECORD_PRELOAD_LIBRARIES_H_

#include <dlfcn.h>
#include <stdint.h>

// All zero for an address in none.
Dl_info OwnerOf(const void* address);

// Also in those loaded with RTLD_LOCAL, as Python's are. It skips this library.
void* FindInAnyLibrary(const char* symbol);

typedef struct {
  uintptr_t begin;
  uintptr_t end;
} Extent;

// As the library with that code would find it without this one, or null.
// `extent` gets the addresses for which that holds.
void* FindFrom(const void* code, const char* symbol, Extent* extent);

// For each function that a library imports, `choose` gives another to call in
// its place, or null. It does nothing if no library has come since the last
// time.
void RedirectImports(void* (*choose)(const char* symbol));

#endif  // GPUPROF_LIB_RECORD_PRELOAD_LIBRARIES_H_
