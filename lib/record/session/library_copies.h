// Handles two copies of gpuprof in one process, as when the program links
// libgpuprof.a, or another libgpuprof.so than `gpuprof run` loads. The copy
// that was loaded first does all the work, so that there is a single trace.
#ifndef GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_
#define GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_

#include <cerrno>
#include <exception>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "common/os/loaded_objects.h"

// Returns this copy's tool entry point `name`, such as InitializeInjection, or
// null. A static copy exports none of them, so other copies call this through
// the note of static_note.c. Defined in tool_entry_points.cc.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void* gpuprof_detail_find_entry_point(const char* name);

namespace gpuprof::session {

// Whether this copy was loaded first. process_hooks.cc sets it at load time.
inline constinit bool is_first_copy = true;

// Runs this copy's load-time setup, unless it has begun. The constructors of
// shared libraries run before those of a program that links libgpuprof.a, and
// may already use it. Defined in process_hooks.cc.
void InstallHooksOnce();

// Returns the copy that was loaded first, or nullopt if this is that copy.
std::optional<common::LoadedObject> EarlierCopy();

// Returns the tool entry point `name` of EarlierCopy(), or null.
void* FindInEarlierCopy(const char* name);

// For an interface with many callbacks, which a copy offers as a table of
// hooks. Calls the member kHook of the first copy's table. `get_hooks` is the
// name under which a copy exports kGetHooks. Preserves errno, and lets no
// exception out.
template <auto kGetHooks, auto kHook>
auto CallFirstCopy(const char* get_hooks, const auto&... arguments) noexcept {
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  static const auto kFunction = [get_hooks] {
    void* const earlier =
        is_first_copy ? nullptr : FindInEarlierCopy(get_hooks);
    return (earlier == nullptr
                ? kGetHooks()
                : reinterpret_cast<decltype(kGetHooks)>(earlier)())
               ->*kHook;
  }();
  try {
    return kFunction(arguments...);
  } catch (const std::exception&) {
    return decltype(kFunction(arguments...))();
  }
}

// If the earlier copy is a static one, runs its load-time setup now, before the
// constructors of the shared libraries that depend on this copy.
void SetUpEarlierStaticCopy();

// Warns if some binary's scopes go to this copy, and so are missing from the
// first copy's trace. Two shared copies never need this: the dynamic loader
// binds all scopes to one of them.
void WarnIfScopesMissFirstCopy();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_LIBRARY_COPIES_H_
