// The process-wide table of interned scope, counter and thread names. It is
// thread-safe, lock-free and never calls malloc, so it works inside an
// allocator and across fork. Names are never removed.
#ifndef GPUPROF_LIB_RECORD_RECORDER_NAMES_H_
#define GPUPROF_LIB_RECORD_RECORDER_NAMES_H_

#include <cstdint>
#include <type_traits>

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

inline constexpr uint32_t kMaxNames = 1U << 18;
// The id of every name that did not fit in the table.
inline constexpr uint32_t kOverflowName = kMaxNames;

// Whether a name is a constant in the source code or is computed at run time.
// Computed names may fill only 3/4 of the table, so that a flood of them leaves
// room for the constants.
enum class NameOrigin { kSource, kComputed };

// Returns the id of `name`, which is never zero, and copies the name into the
// table if it is new. `style` identifies a set of attributes such as NVTX
// domain and color (see styles.h), or is zero for none. The same text gets a
// different id in each style.
uint32_t InternName(absl::string_view name, NameOrigin origin,
                    uint32_t style = 0);

// Returns the id of `name`, or zero if it has not been interned. The overload
// without a style is faster.
uint32_t FindName(absl::string_view name);
uint32_t FindName(absl::string_view name, uint32_t style);

// Whether `name` has been interned in any style. May scan the whole table.
bool IsKnownName(absl::string_view name);

// The highest id so far, other than kOverflowName.
uint32_t LastNameId();

// The text stays valid for the life of the process. Id zero gives "".
absl::string_view NameText(uint32_t id);
uint32_t StyleOf(uint32_t id);

// Call once after the journal (journal/journal.h) has been opened. Later names
// go there as they are interned.
void CopyNamesToJournal();

// The table also serves as a lock-free map from an AliasKey to a name id, and
// that id is called the key's alias. It holds the names that the program gives
// to NVTX categories and to threads, the names of OpenMP and OpenACC
// constructs, which are costly to compute (kCode), and the layouts of NVTX
// payloads (kSchema). The fields `first` and `second` hold:
//
//   kCategory  NVTX domain, category number
//   kThread    thread id, 0
//   kCode      address of a construct's text, return address
//   kSchema    style of an NVTX domain, payload schema id
struct AliasKey {
  enum Kind : uint32_t { kCategory, kThread, kCode, kSchema };

  Kind kind;
  uint32_t first;
  uint64_t second;
};
void SetAlias(const AliasKey& key, uint32_t id);
uint32_t AliasOf(const AliasKey& key);  // Zero if `key` has no alias.

// A struct without padding can be stored in the table as raw bytes: pass
// BytesOf(value) to InternName, and read it back with StructOf. StructOf
// returns a default value if the name has the wrong size.
template <typename Pod>
absl::string_view BytesOf(const Pod& value) {
  static_assert(std::has_unique_object_representations_v<Pod>);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}
template <typename Pod>
Pod StructOf(uint32_t id) {
  Pod value = {};
  const absl::string_view bytes = NameText(id);
  if (id < kOverflowName && bytes.size() == sizeof(value)) {
    bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  }
  return value;
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_NAMES_H_
