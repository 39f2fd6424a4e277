// Interprets the names that OpenMP constructs have in a trace.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_OPENMP_CONSTRUCTS_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_OPENMP_CONSTRUCTS_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// Strips the source location: "loop at main.c:12" becomes "loop".
inline absl::string_view WithoutLocation(absl::string_view name) {
  return name.substr(0, name.find(reader::kBeforeLocation));
}

// Whether a thread waits for others in this construct. Pass the name without
// its source location.
inline bool IsOpenMpWait(absl::string_view construct) {
  return absl::StrContains(construct, "barrier") ||
         absl::StrContains(construct, "wait") || construct == "taskgroup";
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_OPENMP_CONSTRUCTS_H_
