// What the names of OpenMP's constructs say.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_OPENMP_CONSTRUCTS_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_OPENMP_CONSTRUCTS_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

inline absl::string_view WithoutPlace(absl::string_view name) {
  return name.substr(0, name.find(reader::kBeforePlace));
}

inline bool IsOpenMpWait(absl::string_view construct) {
  return absl::StrContains(construct, "barrier") ||
         absl::StrContains(construct, "wait") || construct == "taskgroup";
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_OPENMP_CONSTRUCTS_H_
