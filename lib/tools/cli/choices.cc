#include "tools/cli/choices.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tools/monitor/time_text.h"

namespace gpuprof::cli {

// They stand in the check's name, since --help would print its description.
CLI::Validator Suggesting(const std::vector<std::string>& choices) {
  return {[](const std::string& /*text*/) { return std::string(); }, "",
          absl::StrJoin(choices, " ")};
}

CLI::Validator OneOf(const std::vector<std::string>& choices) {
  return Suggesting(choices).operation([choices](const std::string& text) {
    if (absl::c_linear_search(choices, text)) return std::string();
    std::vector<std::string> near;
    for (const std::string& choice : choices) {
      if (!text.empty() && absl::StartsWith(choice, text)) {
        near.push_back(choice);
      }
    }
    return near.empty()
               ? absl::StrCat("\"", text, "\" is not one of ",
                              absl::StrJoin(choices, ", "))
               : absl::StrCat("\"", text, "\" is not known; did you mean ",
                              absl::StrJoin(near, " or "), "?");
  });
}

std::vector<std::string> ChoicesOf(CLI::Option& option) try {
  return absl::StrSplit(option.get_validator(0)->get_name(), ' ',
                        absl::SkipEmpty());
} catch (const CLI::OptionNotFound&) {
  return {};
}

CLI::Validator WholeNumber(uint32_t least, uint32_t most) {
  const auto convert = [least, most](std::string& text) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < least || number > most) {
      return absl::StrCat(
          "\"", text, "\" is not a whole number from ", least,
          most < INT32_MAX ? absl::StrCat(" to ", most) : " up");
    }
    text = absl::StrCat(number);
    return std::string();
  };
  return {convert, ""};
}

CLI::Validator NotEmpty() {
  return {[](const std::string& text) {
            return std::string(text.empty() ? "it is empty" : "");
          },
          ""};
}

void AddTime(CLI::App& command, const std::string& flag,
             std::optional<int64_t>& ns, const std::string& help,
             absl::Duration least, absl::Duration most) {
  const auto parse = [flag, &ns, least, most](const std::string& text) {
    ns = monitor::ParseTime(text);
    if (!ns) {
      throw CLI::ValidationError(
          flag,
          "\"" + text + "\" is not a time with a unit, such as 1.5s or 200ms");
    }
    const absl::Duration time = absl::Nanoseconds(*ns);
    if (time >= least && time <= most) return;
    throw CLI::ValidationError(
        flag, absl::StrCat("it must be from ", absl::FormatDuration(least),
                           most == absl::InfiniteDuration()
                               ? " up"
                               : " to " + absl::FormatDuration(most)));
  };
  command.add_option_function<std::string>(flag, parse, help)
      ->type_name("TIME");
}

}  // namespace gpuprof::cli
