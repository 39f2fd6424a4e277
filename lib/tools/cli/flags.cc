// Validators and helpers for the command-line flags of `gpuprof`, built on
// CLI11: fixed choices, whole numbers, durations and lists. A CLI11 validator
// returns an error message, or an empty string for a valid value.
#include "tools/cli/flags.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/options/options.h"

namespace gpuprof::cli {

// The choices are stored in the validator's name, where ChoicesOf reads them.
// They are not stored in its description, because --help prints that.
CLI::Validator CompletionHints(const std::vector<std::string>& choices) {
  return {[](const std::string& /*text*/) { return std::string(); }, "",
          absl::StrJoin(choices, " ")};
}

CLI::Validator OneOf(const std::vector<std::string>& choices) {
  return CompletionHints(choices).operation([choices](const std::string& text) {
    if (absl::c_linear_search(choices, text)) return std::string();
    std::vector<std::string> completions;
    for (const std::string& choice : choices) {
      if (!text.empty() && absl::StartsWith(choice, text)) {
        completions.push_back(choice);
      }
    }
    return completions.empty()
               ? absl::StrCat("\"", text, "\" is not one of ",
                              absl::StrJoin(choices, ", "))
               : absl::StrCat("\"", text, "\" is not known; did you mean ",
                              absl::StrJoin(completions, " or "), "?");
  });
}

std::vector<std::string> ChoicesOf(CLI::Option& option) try {
  return absl::StrSplit(option.get_validator(0)->get_name(), ' ',
                        absl::SkipEmpty());
} catch (const CLI::OptionNotFound&) {
  return {};
}

CLI::Validator WholeNumber(uint32_t min, uint32_t max) {
  const auto convert = [min, max](std::string& text) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < min || number > max) {
      return absl::StrCat("\"", text, "\" is not a whole number from ", min,
                          max < INT32_MAX ? absl::StrCat(" to ", max) : " up");
    }
    text = absl::StrCat(number);
    return std::string();
  };
  return {convert, ""};
}

CLI::Validator NotEmpty() {
  return {[](const std::string& text) {
            return std::string(text.empty() ? "the value is empty" : "");
          },
          ""};
}

void AddTime(CLI::App& command, const std::string& flag,
             std::optional<int64_t>& ns, const std::string& help,
             absl::Duration min, absl::Duration max) {
  const auto parse = [flag, &ns, min, max](const std::string& text) {
    const std::optional<absl::Duration> time = common::ParseDuration(text);
    if (!time) {
      throw CLI::ValidationError(
          flag,
          "\"" + text + "\" is not a time with a unit, such as 1.5s or 200ms");
    }
    ns = absl::ToInt64Nanoseconds(*time);
    if (*time >= min && *time <= max) return;
    throw CLI::ValidationError(
        flag, absl::StrCat("the time must be from ", absl::FormatDuration(min),
                           max == absl::InfiniteDuration()
                               ? " up"
                               : " to " + absl::FormatDuration(max)));
  };
  command.add_option_function<std::string>(flag, parse, help)
      ->type_name("TIME");
}

CLI::Option* AddNumbers(CLI::App& command, const char* flag,
                        std::vector<uint32_t>& numbers, const char* help,
                        uint32_t min) {
  CLI::Option* option = AddList(command, flag, numbers, help);
  return option->transform(WholeNumber(min))->type_name("N,M");
}

CLI::Option* AddRepeated(CLI::App& command, const char* flag, const char* type,
                         std::function<absl::Status(const std::string&)> add,
                         const char* help) {
  const auto add_all =
      [flag, add = std::move(add)](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) {
          if (const absl::Status status = add(text); !status.ok()) {
            throw CLI::ValidationError(flag, std::string(status.message()));
          }
        }
      };
  return command
      .add_option_function<std::vector<std::string>>(flag, add_all, help)
      ->type_name(type)
      ->allow_extra_args(false);
}

}  // namespace gpuprof::cli
