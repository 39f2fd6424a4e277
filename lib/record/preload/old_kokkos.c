// Tells an old Kokkos from a new one by its string constants: a new one also
// has the name of the new variable, in the same segment as that of the old
// variable.
#include "record/preload/old_kokkos.h"

#include <link.h>
#include <stdint.h>
#include <string.h>

enum { kNotFound, kHasNewVariable, kLacksNewVariable };

// A callback of dl_iterate_phdr. `name` is the address of the string constant.
static int SearchSegmentOf(struct dl_phdr_info* object, size_t size,
                           void* name) {
  static const char kNew[] = "KOKKOS_TOOLS_LIBS";
  (void)size;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    const uintptr_t offset =
        (uintptr_t)name - object->dlpi_addr - segment->p_vaddr;
    if (segment->p_type != PT_LOAD || offset >= segment->p_filesz) continue;
    return memmem((const char*)name - offset, segment->p_filesz, kNew,
                  sizeof(kNew)) != NULL
               ? kHasNewVariable
               : kLacksNewVariable;
  }
  return kNotFound;
}

bool IsOldKokkosLookingForTool(const char* name) {
  return strcmp(name, "KOKKOS_PROFILE_LIBRARY") == 0 &&
         dl_iterate_phdr(SearchSegmentOf, (void*)name) == kLacksNewVariable;
}
