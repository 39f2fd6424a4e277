// The id and start time of a `gpuprof run`, which it passes to the processes
// that it starts as GPUPROF_RUN=ID:START_UNIX_NS. Traces store the id, which
// tells the files of this run from those of other runs.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_RUN_INFO_H_
#define GPUPROF_LIB_COMMON_IDENTITY_RUN_INFO_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/environment.h"

namespace gpuprof::common {

inline constexpr char kRunVariable[] = "GPUPROF_RUN";

struct RunInfo {
  // Parses GPUPROF_RUN. Both fields are zero if it is unset or malformed.
  static RunInfo OfThisProcess() {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(GetEnvOrEmpty(kRunVariable), ':');
    RunInfo run;
    return absl::SimpleAtoi(parts.first, &run.id) &&
                   absl::SimpleAtoi(parts.second, &run.start_unix_ns)
               ? run
               : RunInfo();
  }
  // The value for GPUPROF_RUN.
  [[nodiscard]] std::string Text() const {
    return absl::StrCat(id, ":", start_unix_ns);
  }

  uint64_t id = 0;  // Zero outside `gpuprof run`.
  int64_t start_unix_ns = 0;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_RUN_INFO_H_
