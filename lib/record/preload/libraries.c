#include "record/preload/libraries.h"

#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { kCallSlot = R_X86_64_JUMP_SLOT, kAddressSlot = R_X86_64_GLOB_DAT };
#elif defined(__aarch64__)
enum { kCallSlot = R_AARCH64_JUMP_SLOT, kAddressSlot = R_AARCH64_GLOB_DAT };
#else
enum { kCallSlot = -1, kAddressSlot = -1 };
#endif

typedef struct {
  int to_skip;
  struct dl_phdr_info info;
  char path[PATH_MAX];
  Extent code;
} Library;

static int Describe(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  Library* library = data;
  if (library->to_skip-- > 0) return 0;
  library->info = *info;
  library->code = (Extent){0, 0};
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

// Returns false past the last. The program comes first.
static bool LibraryAt(int place, Library* library) {
  library->to_skip = place;
  return dl_iterate_phdr(Describe, library) != 0;
}

// It waits while another thread is loading the library, and then holds it.
static void* Hold(const Library* library) {
  return dlopen(library->path[0] == '\0' ? NULL : library->path,
                RTLD_LAZY | RTLD_NOLOAD);
}

Dl_info OwnerOf(const void* address) {
  Dl_info info = {0};
  dladdr(address, &info);
  return info;
}

static void* FindIn(const Library* library, const char* symbol) {
  static const char kOwn = 0;
  void* handle = Hold(library);
  if (handle == NULL) return NULL;
  void* found = dlsym(handle, symbol);
  // It stays held, so that what was found stays valid.
  if (found != NULL && OwnerOf(found).dli_fbase != OwnerOf(&kOwn).dli_fbase) {
    return found;
  }
  dlclose(handle);
  return NULL;
}

void* FindInAnyLibrary(const char* symbol) {
  Library library;
  void* found = NULL;
  for (int place = 1; found == NULL && LibraryAt(place, &library); ++place) {
    found = FindIn(&library, symbol);
  }
  return found;
}

void* FindFrom(const void* code, const char* symbol, Extent* extent) {
  const uintptr_t address = (uintptr_t)code;
  Library library;
  for (int place = 0; LibraryAt(place, &library); ++place) {
    if (address - library.code.begin >= library.code.end - library.code.begin) {
      continue;
    }
    *extent = library.code;
    return FindIn(&library, symbol);
  }
  *extent = (Extent){address, address + 1};
  return NULL;
}

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold numbers.
static const ElfW(Phdr) *
    SegmentOf(const struct dl_phdr_info* info, uint32_t type) {
  for (int i = 0; i < info->dlpi_phnum; ++i) {
    if (info->dlpi_phdr[i].p_type == type) return &info->dlpi_phdr[i];
  }
  return NULL;
}

static uintptr_t ValueOf(const ElfW(Dyn) * entry, int tag) {
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// The loader has added the base to some libraries' entries.
static const void* TableOf(const struct link_map* map, int tag) {
  const uintptr_t address = ValueOf(map->l_ld, tag);
  return (void*)(address != 0 && address < map->l_addr ? map->l_addr + address
                                                       : address);
}

static void Overwrite(const struct dl_phdr_info* info, uintptr_t slot,
                      void* function) {
  const uintptr_t page_bytes = sysconf(_SC_PAGESIZE);
  const ElfW(Phdr)* sealed = SegmentOf(info, PT_GNU_RELRO);
  const uintptr_t page = slot & -page_bytes;
  const uintptr_t first =
      sealed == NULL ? 0 : info->dlpi_addr + sealed->p_vaddr;
  const bool read_only = sealed != NULL && page >= (first & -page_bytes) &&
                         page < ((first + sealed->p_memsz) & -page_bytes);
  if (read_only &&
      mprotect((void*)page, page_bytes, PROT_READ | PROT_WRITE) != 0) {
    return;
  }
  atomic_store((_Atomic(void*)*)slot, function);
  if (read_only) mprotect((void*)page, page_bytes, PROT_READ);
}
// NOLINTEND(performance-no-int-to-ptr)

static void RedirectIn(const struct dl_phdr_info* info,
                       const struct link_map* map, int table, int size,
                       void* (*choose)(const char*)) {
  const ElfW(Sym)* symbols = TableOf(map, DT_SYMTAB);
  const char* names = TableOf(map, DT_STRTAB);
  const ElfW(Rela)* entries = TableOf(map, table);
  if (symbols == NULL || names == NULL || entries == NULL) return;
  const size_t count = ValueOf(map->l_ld, size) / sizeof(*entries);
  for (size_t i = 0; i < count; ++i) {
    const int type = (int)ELF64_R_TYPE(entries[i].r_info);
    if (type != kCallSlot && type != kAddressSlot) continue;
    const ElfW(Sym)* symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
    if (symbol->st_shndx != SHN_UNDEF) continue;
    void* function = choose(names + symbol->st_name);
    if (function != NULL) {
      Overwrite(info, map->l_addr + entries[i].r_offset, function);
    }
  }
}

void RedirectImports(void* (*choose)(const char* symbol)) {
  static atomic_ullong loads_seen = 0;
  // Two at once could seal a page that the other is writing to.
  static atomic_flag busy = ATOMIC_FLAG_INIT;
  Library library;
  if (!LibraryAt(0, &library) || library.info.dlpi_adds == loads_seen ||
      atomic_flag_test_and_set(&busy)) {
    return;
  }
  loads_seen = library.info.dlpi_adds;
  for (int place = 0; LibraryAt(place, &library); ++place) {
    void* handle = Hold(&library);
    if (handle == NULL) continue;
    struct link_map* map = NULL;
    if (dlinfo(handle, RTLD_DI_LINKMAP, (void*)&map) == 0 &&
        map->l_addr == library.info.dlpi_addr) {
      RedirectIn(&library.info, map, DT_JMPREL, DT_PLTRELSZ, choose);
      RedirectIn(&library.info, map, DT_RELA, DT_RELASZ, choose);
    }
    dlclose(handle);
  }
  atomic_flag_clear(&busy);
}
