// Where in the program a thread is, as briefly as still tells its user.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_SITE_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_SITE_H_

#include <string>
#include <utility>

#include "reader/model/name_table.h"

namespace gpuprof::analysis {

inline constexpr char kOutsideAnyScope[] = "(outside any scope)";

struct Site {
  bool operator==(const Site&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Site& site) {
    return Hash::combine(std::move(hash), site.scope, site.op, site.call,
                         site.line);
  }

  void Serialize(auto& archive) { archive(scope, op, call, line, loads_data); }

  // As in "forward > aten::item > cudaMemcpyAsync at main.cu:12".
  [[nodiscard]] std::string Describe(const reader::NameTable& names) const;

  // The innermost scope that the program named.
  format::NameId scope = format::kNoId;
  // Inside that, PyTorch's outermost operator or innermost Python function.
  format::NameId op = format::kNoId;
  format::NameId call = format::kNoId;
  bool loads_data = false;
  format::NameId line = format::kNoId;  // Of a call of CUDA.
};

// The name, or else kOutsideAnyScope.
inline std::string ScopeText(const reader::NameTable& names,
                             format::NameId scope) {
  return Site{scope}.Describe(names);
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SITE_H_
