// Looks up symbols in the loaded shared objects, and redirects the functions
// that they import by overwriting their GOT (global offset table) entries.
// libgpuprof_mpi.so uses this to find the MPI library even if it was loaded
// with RTLD_LOCAL, and to intercept the MPI 4 functions.
#include "record/preload/libraries.h"

#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// The relocation types of GOT entries: for PLT calls, and for symbol addresses.
#if defined(__x86_64__)
enum { kJumpSlot = R_X86_64_JUMP_SLOT, kGlobDat = R_X86_64_GLOB_DAT };
#elif defined(__aarch64__)
enum { kJumpSlot = R_AARCH64_JUMP_SLOT, kGlobDat = R_AARCH64_GLOB_DAT };
#else
enum { kJumpSlot = -1, kGlobDat = -1 };
#endif

typedef struct {
  // How many objects the dl_iterate_phdr callback still has to skip.
  int to_skip;
  struct dl_phdr_info info;
  char path[PATH_MAX];
  // Covers the executable segments.
  AddressRange code;
} Library;

// The dl_iterate_phdr callback for LibraryAt.
static int DescribeLibrary(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  Library* library = data;
  if (library->to_skip-- > 0) return 0;
  library->info = *info;
  library->code = (AddressRange){0, 0};
  for (int i = 0; i < info->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &info->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0) continue;
    if (library->code.end == 0) {
      library->code.begin = info->dlpi_addr + segment->p_vaddr;
    }
    library->code.end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
  }
  snprintf(library->path, sizeof(library->path), "%s", info->dlpi_name);
  return 1;
}

// Describes the loaded object at `index`; the executable has index 0. Returns
// false if there are fewer objects.
static bool LibraryAt(int index, Library* library) {
  library->to_skip = index;
  return dl_iterate_phdr(DescribeLibrary, library) != 0;
}

// Returns a dlopen handle, which keeps the library loaded. Blocks while another
// thread is still loading the library.
static void* OpenLoaded(const Library* library) {
  return dlopen(library->path[0] == '\0' ? NULL : library->path,
                RTLD_LAZY | RTLD_NOLOAD);
}

Dl_info ObjectAt(const void* address) {
  Dl_info info = {0};
  dladdr(address, &info);
  return info;
}

// Looks `symbol` up in `library` and its dependencies. Returns null if it is
// missing, or resolves to the definition in libgpuprof_mpi.so itself.
static void* FindIn(const Library* library, const char* symbol) {
  static const char kLocal = 0;  // Its address identifies this library.
  void* handle = OpenLoaded(library);
  if (handle == NULL) return NULL;
  void* found = dlsym(handle, symbol);
  // On success the handle is left open, so that the address stays valid.
  if (found != NULL &&
      ObjectAt(found).dli_fbase != ObjectAt(&kLocal).dli_fbase) {
    return found;
  }
  dlclose(handle);
  return NULL;
}

void* FindInAnyLibrary(const char* symbol) {
  Library library;
  void* found = NULL;
  for (int index = 1; found == NULL && LibraryAt(index, &library); ++index) {
    found = FindIn(&library, symbol);
  }
  return found;
}

void* FindForCaller(const void* caller, const char* symbol,
                    AddressRange* range) {
  const uintptr_t address = (uintptr_t)caller;
  Library library;
  for (int index = 0; LibraryAt(index, &library); ++index) {
    // Skip the object unless its code contains the address.
    if (address - library.code.begin >= library.code.end - library.code.begin) {
      continue;
    }
    *range = library.code;
    return FindIn(&library, symbol);
  }
  *range = (AddressRange){address, address + 1};
  return NULL;
}

// NOLINTBEGIN(performance-no-int-to-ptr): ELF tables hold addresses as
// integers.
static const ElfW(Phdr) *
    FindSegment(const struct dl_phdr_info* info, uint32_t type) {
  for (int i = 0; i < info->dlpi_phnum; ++i) {
    if (info->dlpi_phdr[i].p_type == type) return &info->dlpi_phdr[i];
  }
  return NULL;
}

// Returns the value for `tag` in a dynamic section, or zero.
static uintptr_t DynamicValue(const ElfW(Dyn) * entry, int tag) {
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// Returns the address of the table that `tag` names. The dynamic loader has
// already added the load address to the entries of some objects, but not all.
static const void* DynamicTable(const struct link_map* map, int tag) {
  const uintptr_t address = DynamicValue(map->l_ld, tag);
  return (void*)(address != 0 && address < map->l_addr ? map->l_addr + address
                                                       : address);
}

// Stores `function` in the GOT entry at `slot`. A page that RELRO has made
// read-only is unprotected for the write.
static void PatchGotEntry(const struct dl_phdr_info* info, uintptr_t slot,
                          void* function) {
  const uintptr_t page_bytes = sysconf(_SC_PAGESIZE);
  const ElfW(Phdr)* relro = FindSegment(info, PT_GNU_RELRO);
  const uintptr_t page = slot & -page_bytes;
  const uintptr_t start = relro == NULL ? 0 : info->dlpi_addr + relro->p_vaddr;
  const bool read_only = relro != NULL && page >= (start & -page_bytes) &&
                         page < ((start + relro->p_memsz) & -page_bytes);
  if (read_only &&
      mprotect((void*)page, page_bytes, PROT_READ | PROT_WRITE) != 0) {
    return;
  }
  atomic_store((_Atomic(void*)*)slot, function);
  if (read_only) mprotect((void*)page, page_bytes, PROT_READ);
}
// NOLINTEND(performance-no-int-to-ptr)

// Patches the entries of one relocation table, given by its two dynamic tags.
static void PatchRelocations(const struct dl_phdr_info* info,
                             const struct link_map* map, int table_tag,
                             int size_tag, void* (*choose)(const char*)) {
  const ElfW(Sym)* symbols = DynamicTable(map, DT_SYMTAB);
  const char* names = DynamicTable(map, DT_STRTAB);
  const ElfW(Rela)* entries = DynamicTable(map, table_tag);
  if (symbols == NULL || names == NULL || entries == NULL) return;
  const size_t count = DynamicValue(map->l_ld, size_tag) / sizeof(*entries);
  for (size_t i = 0; i < count; ++i) {
    const int type = (int)ELF64_R_TYPE(entries[i].r_info);
    if (type != kJumpSlot && type != kGlobDat) continue;
    const ElfW(Sym)* symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
    if (symbol->st_shndx != SHN_UNDEF) continue;
    void* function = choose(names + symbol->st_name);
    if (function != NULL) {
      PatchGotEntry(info, map->l_addr + entries[i].r_offset, function);
    }
  }
}

void RedirectImports(void* (*choose)(const char* symbol)) {
  static atomic_ullong loads_seen = 0;
  // Only one thread patches at a time. Otherwise one could write-protect a page
  // that another is writing to.
  static atomic_flag busy = ATOMIC_FLAG_INIT;
  Library library;
  if (!LibraryAt(0, &library) || library.info.dlpi_adds == loads_seen ||
      atomic_flag_test_and_set(&busy)) {
    return;
  }
  loads_seen = library.info.dlpi_adds;
  for (int index = 0; LibraryAt(index, &library); ++index) {
    void* handle = OpenLoaded(&library);
    if (handle == NULL) continue;
    struct link_map* map = NULL;
    // Another thread may have unloaded or replaced the object since LibraryAt,
    // so check that the handle is for the same load address.
    if (dlinfo(handle, RTLD_DI_LINKMAP, (void*)&map) == 0 &&
        map->l_addr == library.info.dlpi_addr) {
      PatchRelocations(&library.info, map, DT_JMPREL, DT_PLTRELSZ, choose);
      PatchRelocations(&library.info, map, DT_RELA, DT_RELASZ, choose);
    }
    dlclose(handle);
  }
  atomic_flag_clear(&busy);
}
