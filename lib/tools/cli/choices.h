// The kinds of value that flags take.
#ifndef GPUPROF_LIB_TOOLS_CLI_CHOICES_H_
#define GPUPROF_LIB_TOOLS_CLI_CHOICES_H_

#include <CLI/CLI.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace gpuprof::cli {

// Either must be its option's first check, where completion looks for them.
CLI::Validator OneOf(const std::vector<std::string>& choices);
// It refuses nothing, for a value that is checked elsewhere.
CLI::Validator Suggesting(const std::vector<std::string>& choices);

std::vector<std::string> ChoicesOf(CLI::Option& option);

// Give it to transform(): it takes away leading zeros, which mean octal to
// CLI11.
CLI::Validator WholeNumber(uint32_t least = 0, uint32_t most = UINT32_MAX);

// For a flag whose absence means something: a script's unset variable must not
// pass for that.
CLI::Validator NotEmpty();

void AddTime(CLI::App& command, const std::string& flag,
             std::optional<int64_t>& ns, const std::string& help,
             absl::Duration least = absl::ZeroDuration(),
             absl::Duration most = absl::InfiniteDuration());

// Takes one argument each time, so that a trace may follow it.
template <typename Item>
CLI::Option* AddList(CLI::App& command, const std::string& flag,
                     std::vector<Item>& items, const std::string& help) {
  return command.add_option(flag, items, help)
      ->delimiter(',')
      ->allow_extra_args(false);
}

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_CHOICES_H_
