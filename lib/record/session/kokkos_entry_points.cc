// The exported functions through which Kokkos calls gpuprof as a tool. Kokkos
// looks them up by name in the library that KOKKOS_TOOLS_LIBS names.
#include <cstdint>

#include "record/session/library_copies.h"
#include "record/sources/kokkos/hooks.h"

namespace gpuprof::session {
namespace {

using kokkos::Hooks;
using kokkos::Space;

template <auto kHook>
auto CallKokkos(const auto&... arguments) {
  return CallFirstCopy<kokkos::GetHooks, kHook>("gpuprof_detail_kokkos_hooks",
                                                arguments...);
}

// The first member of Kokkos_Tools_ToolSettings.
struct ToolSettings {
  bool requires_global_fencing;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter):
// Kokkos fixes the names.
#pragma GCC visibility push(default)
extern "C" {

const Hooks* gpuprof_detail_kokkos_hooks() { return kokkos::GetHooks(); }

void kokkosp_init_library(int, uint64_t interface_version, uint32_t, void*) {
  CallKokkos<&Hooks::start>(interface_version);
}

// Without this, Kokkos would wait for the GPU before and after every kernel.
void kokkosp_request_tool_settings(uint32_t, ToolSettings* settings) {
  settings->requires_global_fencing = false;
}

void kokkosp_push_profile_region(const char* name) {
  CallKokkos<&Hooks::push>(kokkos::Kind::kRegion, name);
}
void kokkosp_begin_parallel_for(const char* name, uint32_t, uint64_t*) {
  CallKokkos<&Hooks::push>(kokkos::Kind::kFor, name);
}
void kokkosp_begin_parallel_reduce(const char* name, uint32_t, uint64_t*) {
  CallKokkos<&Hooks::push>(kokkos::Kind::kReduce, name);
}
void kokkosp_begin_parallel_scan(const char* name, uint32_t, uint64_t*) {
  CallKokkos<&Hooks::push>(kokkos::Kind::kScan, name);
}
void kokkosp_begin_fence(const char* name, uint32_t, uint64_t*) {
  CallKokkos<&Hooks::push>(kokkos::Kind::kFence, name);
}
void kokkosp_begin_deep_copy(Space to, const char* to_label, const void*,
                             Space from, const char* from_label, const void*,
                             uint64_t bytes) {
  CallKokkos<&Hooks::begin_copy>(to, to_label, from, from_label, bytes);
}

void kokkosp_pop_profile_region() { CallKokkos<&Hooks::pop>(); }
void kokkosp_end_parallel_for(uint64_t) { CallKokkos<&Hooks::pop>(); }
void kokkosp_end_parallel_reduce(uint64_t) { CallKokkos<&Hooks::pop>(); }
void kokkosp_end_parallel_scan(uint64_t) { CallKokkos<&Hooks::pop>(); }
void kokkosp_end_fence(uint64_t) { CallKokkos<&Hooks::pop>(); }
void kokkosp_end_deep_copy() { CallKokkos<&Hooks::pop>(); }

void kokkosp_allocate_data(Space space, const char* label, const void*,
                           uint64_t bytes) {
  CallKokkos<&Hooks::allocate>(space, label, bytes, /*is_free=*/false);
}
void kokkosp_deallocate_data(Space space, const char* label, const void*,
                             uint64_t bytes) {
  CallKokkos<&Hooks::allocate>(space, label, bytes, /*is_free=*/true);
}

void kokkosp_create_profile_section(const char* name, uint32_t* section) {
  *section = CallKokkos<&Hooks::create_section>(name);
}
void kokkosp_start_profile_section(uint32_t section) {
  CallKokkos<&Hooks::switch_section>(section, /*on=*/true);
}
void kokkosp_stop_profile_section(uint32_t section) {
  CallKokkos<&Hooks::switch_section>(section, /*on=*/false);
}

void kokkosp_profile_event(const char* name) { CallKokkos<&Hooks::mark>(name); }
void kokkosp_declare_metadata(const char* key, const char* value) {
  CallKokkos<&Hooks::set_metadata>(key, value);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-named-parameter)
}  // namespace gpuprof::session
