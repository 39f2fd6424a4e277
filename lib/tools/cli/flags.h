// Helpers that add typed flags to a CLI11 command, and validators for their
// values. In the helpers, `type` is the placeholder that --help shows for the
// value.
#ifndef GPUPROF_LIB_TOOLS_CLI_FLAGS_H_
#define GPUPROF_LIB_TOOLS_CLI_FLAGS_H_

#include <CLI/CLI.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace gpuprof::cli {

// Accepts only `choices`, and suggests those that a wrong value is a prefix of.
// This must be the option's first validator, where ChoicesOf looks.
CLI::Validator OneOf(const std::vector<std::string>& choices);
// Like OneOf, but accepts any value, and only offers `choices` to shell
// completion. For a value that is validated elsewhere.
CLI::Validator CompletionHints(const std::vector<std::string>& choices);

// The choices given to the option's OneOf or CompletionHints, if it has one.
std::vector<std::string> ChoicesOf(CLI::Option& option);

// Accepts a decimal integer in [min, max]. Pass this to transform(), not
// check(): it strips leading zeros, which CLI11 would take to mean octal.
CLI::Validator WholeNumber(uint32_t min = 0, uint32_t max = UINT32_MAX);

// Refuses an empty value, so that an unset variable in a script is an error and
// does not act as if the flag were absent.
CLI::Validator NotEmpty();

// Adds a flag that takes a duration in [min, max], such as "200ms".
void AddTime(CLI::App& command, const std::string& flag,
             std::optional<int64_t>& ns, const std::string& help,
             absl::Duration min = absl::ZeroDuration(),
             absl::Duration max = absl::InfiniteDuration());

template <typename Value>
CLI::Option* AddOption(CLI::App& command, const char* flag, const char* type,
                       Value& value, const std::string& help) {
  return command.add_option(flag, value, help)->type_name(type);
}

// Adds a flag that takes an integer in [min, max].
template <typename Value>
CLI::Option* AddNumber(CLI::App& command, const char* flag, Value& value,
                       const char* help, uint32_t min = 0,
                       uint32_t max = UINT32_MAX) {
  return AddOption(command, flag, "N", value, help)
      ->transform(WholeNumber(min, max));
}

// Adds a flag that takes a comma-separated list. The flag consumes only one
// argument, so that a trace's path may follow it.
template <typename Item>
CLI::Option* AddList(CLI::App& command, const char* flag,
                     std::vector<Item>& items, const char* help) {
  CLI::Option* option = AddOption(command, flag, "A,B", items, help);
  return option->delimiter(',')->allow_extra_args(false);
}

// Adds a flag that may be repeated, and passes each value to `add`. An error
// from that becomes a usage error.
CLI::Option* AddRepeated(CLI::App& command, const char* flag, const char* type,
                         std::function<absl::Status(const std::string&)> add,
                         const char* help);

// Adds a flag that takes a comma-separated list of integers of at least `min`.
CLI::Option* AddNumbers(CLI::App& command, const char* flag,
                        std::vector<uint32_t>& numbers, const char* help,
                        uint32_t min = 0);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_FLAGS_H_
