// The callbacks of the Kokkos Tools interface, as a table. Kokkos finds them by
// name, so record/session/kokkos_entry_points.cc exports a function for each.
#ifndef GPUPROF_LIB_RECORD_SOURCES_KOKKOS_HOOKS_H_
#define GPUPROF_LIB_RECORD_SOURCES_KOKKOS_HOOKS_H_

#include <cstdint>

namespace gpuprof::kokkos {

// Kokkos_Profiling_SpaceHandle: the name of a memory space.
struct Space {
  char name[64];
};

// A kind of Kokkos event, which reports show as the category.
enum class Kind : uint32_t {
  kNone,
  kRegion,
  kFor,
  kReduce,
  kScan,
  kFence,
  kCopy,
  kSection
};

struct Hooks {
  void (*start)(uint64_t interface_version);
  void (*push)(Kind kind, const char* name);
  void (*pop)();
  void (*begin_copy)(const Space& to, const char* to_label, const Space& from,
                     const char* from_label, uint64_t bytes);
  void (*allocate)(const Space& space, const char* label, uint64_t bytes,
                   bool is_free);
  uint32_t (*create_section)(const char* name);
  void (*switch_section)(uint32_t section, bool on);
  void (*mark)(const char* name);
  void (*set_metadata)(const char* key, const char* value);
};

const Hooks* GetHooks();

}  // namespace gpuprof::kokkos

#endif  // GPUPROF_LIB_RECORD_SOURCES_KOKKOS_HOOKS_H_
