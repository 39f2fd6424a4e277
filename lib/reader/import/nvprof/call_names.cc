// Looks up the name of a CUDA runtime or driver function by its CUPTI callback
// id. The build generates the table, cupti_call_names.inc, from CUPTI's
// headers.
#include "reader/import/nvprof/call_names.h"

namespace gpuprof::reader::nvprof {
namespace {

struct Entry {
  bool is_driver;
  uint32_t id;
  const char* name;
};

constexpr Entry kEntries[] = {
    // Keeps the array from being empty in a build without CUPTI's headers.
    {false, 0, "(unknown call)"},
#include "cupti_call_names.inc"
};

}  // namespace

std::optional<absl::string_view> CallName(bool is_driver, uint32_t id) {
  for (const Entry& entry : kEntries) {
    if (entry.is_driver == is_driver && entry.id == id) return entry.name;
  }
  return std::nullopt;
}

}  // namespace gpuprof::reader::nvprof
