// A shell's script only asks `gpuprof __complete WORDS`, which answers from the
// commands' definitions.
#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "tools/cli/choices.h"
#include "tools/cli/commands.h"

namespace gpuprof::cli {
namespace {

constexpr char kBashScript[] = R"(_gpuprof() {
  mapfile -t COMPREPLY < <("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gpuprof gpuprof
)";

constexpr char kZshScript[] = R"zsh(#compdef gpuprof
_gpuprof() {
  local -a found
  found=(${(f)"$($words[1] __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compset -P '-*='
  if (( $#found )); then compadd -- $found; else _files; fi
}
if [[ $funcstack[1] == _gpuprof ]]; then _gpuprof; else compdef _gpuprof gpuprof; fi
)zsh";

using Words = std::vector<std::string>;

// Bash cuts --flag=value in three, and zsh leaves it whole.
Words WithValuesApart(const Words& given) {
  Words words;
  for (const std::string& word : given) {
    const size_t equals = word.find('=');
    if (word == "=") {
      if (&word == &given.back()) words.emplace_back();
    } else if (absl::StartsWith(word, "--") && equals != std::string::npos) {
      words.push_back(word.substr(0, equals));
      words.push_back(word.substr(equals + 1));
    } else {
      words.push_back(word);
    }
  }
  return words;
}

Words FlagsOf(const CLI::App& command) {
  Words flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      flags.push_back("--" + name);
    }
  }
  return flags;
}

Words ValuesOf(CLI::Option& option, const std::string& begun) {
  const std::string earlier = begun.substr(0, begun.rfind(',') + 1);
  Words values = ChoicesOf(option);
  for (std::string& value : values) value.insert(0, earlier);
  return values;
}

// What may stand in place of the last word. None means the names of files.
Words CandidatesIn(CLI::App& command, const Words& words) {
  const std::vector<CLI::Option*> positionals = command.get_options(
      [](CLI::Option* option) { return option->get_positional(); });
  size_t place = 0;
  CLI::Option* awaits_value = nullptr;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (std::exchange(awaits_value, nullptr) != nullptr) continue;
    const bool is_flag = absl::StartsWith(words[i], "-");
    // The rest is another program's.
    if (words[i] == "--" || (!is_flag && command.get_positionals_at_end())) {
      return {};
    }
    CLI::Option* flag =
        is_flag ? command.get_option_no_throw(words[i]) : nullptr;
    if (flag != nullptr && flag->get_items_expected_max() > 0) {
      awaits_value = flag;
    }
    if (!is_flag) ++place;
  }
  if (awaits_value != nullptr) return ValuesOf(*awaits_value, words.back());
  if (absl::StartsWith(words.back(), "-")) return FlagsOf(command);
  return place < positionals.size()
             ? ValuesOf(*positionals[place], words.back())
             : Words();
}

Words Candidates(CLI::App& app, const Words& words) {
  if (words.size() == 1 && absl::StartsWith(words[0], "-")) return FlagsOf(app);
  Words names;
  for (CLI::App* command : app.get_subcommands({})) {
    if (words.size() == 1) names.push_back(command->get_name());
    if (words.size() > 1 && words[0] == command->get_name()) {
      return CandidatesIn(*command, words);
    }
  }
  return names;
}

}  // namespace

void Complete(CLI::App& app, const std::vector<std::string>& typed) {
  const Words words = WithValuesApart(typed);
  for (const std::string& candidate : Candidates(app, words)) {
    if (absl::StartsWith(candidate, words.back())) {
      std::cout << candidate << '\n';
    }
  }
}

void AddCompletion(CLI::App& app) {
  auto shell = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand(
      "completion", "Print the script that makes a shell complete commands");
  command.footer(
      "The Debian package has them in place already.\n\n"
      "Example, for ~/.bashrc:\n"
      "  source <(gpuprof completion bash)");
  command.add_option("SHELL", *shell, "bash or zsh")
      ->required()
      ->check(OneOf({"bash", "zsh"}))
      ->type_name("");
  command.callback(
      [shell] { std::cout << (*shell == "zsh" ? kZshScript : kBashScript); });
}

}  // namespace gpuprof::cli
