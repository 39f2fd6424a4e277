// Parses and validates the recording options (gpuprof::Options), which arrive
// as text from start() or from GPUPROF_* environment variables.
#ifndef GPUPROF_LIB_COMMON_OPTIONS_OPTIONS_H_
#define GPUPROF_LIB_COMMON_OPTIONS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "gpuprof/gpuprof.h"
#include "gpuprof/options.hpp"

namespace gpuprof::common {

// Fills `options` from `given`, the name-value pairs passed to start(), and
// from the environment, which takes precedence. If one option is invalid the
// others are still set, so that the caller knows `quiet` before it prints the
// error.
absl::Status ReadOptions(absl::Span<const gpuprof_option> given,
                         Options& options);

// Checks that `text` is a valid value of the option `name`.
absl::Status CheckOption(absl::string_view name, absl::string_view text);

// Parses a duration such as "1.5s", "200 MS", "5min", "1h30m", "0" or "inf".
// This is the one parser for options, command-line flags and alert rules.
// Returns nullopt for malformed or negative text. The result is capped at about
// 114 years, so that adding it to a timestamp in nanoseconds cannot overflow.
std::optional<absl::Duration> ParseDuration(absl::string_view text);

// One NAME>TIME rule of the option `snapshot_on`: save the ring buffer (the
// in-memory trace of the option `ring`) to a file when a scope called `name`
// lasts longer than `ns`.
struct TimeLimit {
  std::string name;
  int64_t ns = 0;
  std::string text;  // The limit as the user wrote it, for messages.
};

// Parses a comma-separated list of rules. Returns nullopt if one is invalid.
std::optional<std::vector<TimeLimit>> ParseTimeLimits(absl::string_view text);

// The environment variable of an option: "on_full" gives "GPUPROF_ON_FULL".
std::string OptionVariable(absl::string_view name);

// The GPUPROF_* variables that are set but match no option, probably by a typo.
std::vector<std::string> UnknownVariables();

// Whether GPUPROF_START asks for recording to start when the library is loaded.
absl::StatusOr<bool> StartsAtLoad();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OPTIONS_OPTIONS_H_
