// Helpers for names that may be absent (kNoId): a map key and a table cell.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_NAME_PAIR_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_NAME_PAIR_H_

#include <compare>
#include <utility>

#include "analysis/framework/table.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// A map key made of two names, either of which may be kNoId.
struct NamePair {
  auto operator<=>(const NamePair&) const = default;
  void Serialize(auto& archive) { archive(first, second); }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const NamePair& pair) {
    return Hash::combine(std::move(hash), pair.first, pair.second);
  }

  format::NameId first = format::kNoId;
  format::NameId second = format::kNoId;
};

// Returns a cell with the name's text, or a missing cell for kNoId.
inline Cell NameIfAny(const reader::NameTable& names, format::NameId id) {
  return id == format::kNoId ? Cell() : names[id];
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_NAME_PAIR_H_
