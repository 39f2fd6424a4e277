// The exported functions through which Intel's ITT API calls gpuprof as a
// collector. ITT looks them up by name in the library that INTEL_LIBITTNOTIFY64
// names, and ignores the calls for which it finds none.
#include <cstdint>

#include "record/session/library_copies.h"
#include "record/sources/itt/hooks.h"

namespace gpuprof::session {
namespace {

// An __itt_id, which ITT passes by value.
struct IttId {
  uint64_t parts[3];
};

template <auto kHook>
auto CallItt(auto... arguments) {
  return CallFirstCopy<itt::GetHooks, kHook>("gpuprof_detail_itt_hooks",
                                             arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,bugprone-reserved-identifier):
// ITT fixes the names.
#pragma GCC visibility push(default)
extern "C" {

const itt::Hooks* gpuprof_detail_itt_hooks() { return itt::GetHooks(); }

// ITT uses the other functions only if this one exists.
const char* __itt_api_version() { return "gpuprof"; }

itt::Domain* __itt_domain_create(const char* name) {
  return CallItt<&itt::Hooks::create_domain>(name);
}
itt::String* __itt_string_handle_create(const char* text) {
  return CallItt<&itt::Hooks::create_string>(text);
}
void __itt_task_begin(const itt::Domain* domain, IttId, IttId,
                      const itt::String* name) {
  CallItt<&itt::Hooks::begin_task>(domain, name);
}
void __itt_task_end(const itt::Domain* domain) {
  CallItt<&itt::Hooks::end_task>(domain);
}
void __itt_marker(const itt::Domain* domain, IttId, const itt::String* name,
                  int) {
  CallItt<&itt::Hooks::mark>(domain, name);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-named-parameter,bugprone-reserved-identifier)
}  // namespace gpuprof::session
