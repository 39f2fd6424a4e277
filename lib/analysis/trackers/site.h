// Site, a short description of where in the program a thread is: its scope,
// PyTorch operator and API call. Findings and reports attribute time to sites;
// HostTracker computes them.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_SITE_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_SITE_H_

#include <string>
#include <utility>

#include "reader/model/model.h"

namespace gpuprof::analysis {

// The description of the empty Site.
inline constexpr char kOutsideAnyScope[] = "(outside any scope)";

// Each name is kNoId if it does not apply.
struct Site {
  bool operator==(const Site&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Site& site) {
    return Hash::combine(std::move(hash), site.scope, site.op, site.call,
                         site.line);
  }

  void Serialize(auto& archive) {
    archive(scope, op, call, line, loads_data, is_paused, is_unknown);
  }

  // Returns text such as "forward > aten::item > cudaMemcpyAsync at
  // main.cu:12".
  [[nodiscard]] std::string Describe(const reader::NameTable& names) const;

  // The innermost scope that the program named.
  format::NameId scope = format::kNoId;
  // Inside `scope`, the outermost PyTorch operator, or else the innermost
  // Python function.
  format::NameId op = format::kNoId;
  format::NameId call = format::kNoId;  // The API call that is in progress.
  bool loads_data = false;              // Whether `scope` is a data loader.
  bool is_paused = false;  // Whether `scope` is a pause; see names/pauses.h.
  format::NameId line = format::kNoId;  // The source line of a CUDA call.
  bool is_unknown =
      false;  // The site of GPU work whose launch is not recorded.
};

// Returns the name of GPU work: the kernel, the kind of copy, or a fixed name
// for a CUDA graph that was recorded as one interval.
format::NameId NameOfWork(const reader::GpuWork& work,
                          reader::NameTable& names);

// Returns the scope's name, or kOutsideAnyScope for kNoId.
inline std::string ScopeText(const reader::NameTable& names,
                             format::NameId scope) {
  return Site{scope}.Describe(names);
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SITE_H_
