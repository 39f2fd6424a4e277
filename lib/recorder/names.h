// The process's table of scope, counter and thread names. It takes no lock and
// calls no malloc, so it works inside an allocator and across fork.
#ifndef GPUPROF_LIB_RECORDER_NAMES_H_
#define GPUPROF_LIB_RECORDER_NAMES_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

inline constexpr uint32_t kMaxNames = 1U << 18;
// Stands in for every name that finds the table full.
inline constexpr uint32_t kOverflowName = kMaxNames;

// Computed names may fill only three quarters of the table, so that a flood of
// them leaves room for those in the source.
enum class NameOrigin { kSource, kComputed };

// Copies `name` unless it is known, and returns its id, which is never zero.
uint32_t InternName(absl::string_view name, NameOrigin origin);

// Zero gives the empty name.
absl::string_view NameText(uint32_t id);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_NAMES_H_
