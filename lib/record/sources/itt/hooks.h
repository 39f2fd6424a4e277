// Records the tasks of Intel's Instrumentation and Tracing Technology (ITT) API
// as scopes. record/session/itt_entry_points.cc exports a function for each
// hook.
#ifndef GPUPROF_LIB_RECORD_SOURCES_ITT_HOOKS_H_
#define GPUPROF_LIB_RECORD_SOURCES_ITT_HOOKS_H_

#include <cstdint>

namespace gpuprof::itt {

// The leading members of __itt_domain and __itt_string_handle, with the integer
// that ITT reserves for the tool.
struct Domain {
  int flags;  // The program's macros call the tool only if this is not zero.
  const char* name;
  const void* wide_name;
  mutable uint32_t style;  // Zero until first use.
  const void* unused[2];
};
struct String {
  const char* text;
  const void* wide_text;
  const void* unused[3];
};

struct Hooks {
  Domain* (*create_domain)(const char* name);
  String* (*create_string)(const char* text);
  void (*begin_task)(const Domain* domain, const String* name);
  void (*end_task)(const Domain* domain);
  void (*mark)(const Domain* domain, const String* name);
};

const Hooks* GetHooks();

}  // namespace gpuprof::itt

#endif  // GPUPROF_LIB_RECORD_SOURCES_ITT_HOOKS_H_
