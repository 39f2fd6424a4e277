// Reads options from text.
#ifndef GPUPROF_LIB_COMMON_OPTIONS_OPTIONS_H_
#define GPUPROF_LIB_COMMON_OPTIONS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gpuprof/gpuprof.h"
#include "gpuprof/options.hpp"

namespace gpuprof::common {

// Sets `options` from `given`, and from the environment, which wins. After an
// error the other options are still set, so that `quiet` is known.
absl::Status ReadOptions(absl::Span<const gpuprof_option> given,
                         Options& options);

// Whether the option could take that text.
absl::Status CheckOption(absl::string_view name, absl::string_view text);

// One rule of the option snapshot_on.
struct TimeLimit {
  std::string name;
  int64_t ns = 0;
  std::string text;  // The time, as it was given.
};

std::optional<std::vector<TimeLimit>> ParseTimeLimits(absl::string_view text);

// "on_full" gives "GPUPROF_ON_FULL".
std::string VariableOf(absl::string_view name);

// The GPUPROF_* variables that are set and name no option.
std::vector<std::string> UnknownVariables();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OPTIONS_OPTIONS_H_
