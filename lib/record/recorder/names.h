// The process's table of scope, counter and thread names. It takes no lock and
// calls no malloc, so it works inside an allocator and across fork.
#ifndef GPUPROF_LIB_RECORD_RECORDER_NAMES_H_
#define GPUPROF_LIB_RECORD_RECORDER_NAMES_H_

#include <cstdint>
#include <type_traits>

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

inline constexpr uint32_t kMaxNames = 1U << 18;
// Stands in for every name that finds the table full.
inline constexpr uint32_t kOverflowName = kMaxNames;

// Computed names may fill only three quarters of the table, so that a flood of
// them leaves room for those in the source.
enum class NameOrigin { kSource, kComputed };

// Copies `name` unless it is known, and returns its id, which is never zero.
// One text has an id for each style; see styles.h.
uint32_t InternName(absl::string_view name, NameOrigin origin,
                    uint32_t style = 0);

// Zero if it is not known. The first, for a plain name, is the faster.
uint32_t FindName(absl::string_view name);
uint32_t FindName(absl::string_view name, uint32_t style);

// In any style. It may search the whole table.
bool IsKnownName(absl::string_view name);

// Zero gives the empty name.
absl::string_view NameText(uint32_t id);
uint32_t StyleOf(uint32_t id);

// The table also serves as a map from a few numbers to a name's id.
struct AliasKey {
  enum Kind : uint32_t { kCategory, kThread, kCode, kSchema };

  Kind kind;
  uint32_t first;
  uint64_t second;
};
void SetAlias(const AliasKey& key, uint32_t id);
uint32_t AliasOf(const AliasKey& key);  // Zero if it has none.

// These two keep a struct as a name.
template <typename Plain>
absl::string_view BytesOf(const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}
template <typename Plain>
Plain StructOf(uint32_t id) {
  Plain value = {};
  const absl::string_view bytes = NameText(id);
  if (id < kOverflowName && bytes.size() == sizeof(value)) {
    bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  }
  return value;
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_NAMES_H_
