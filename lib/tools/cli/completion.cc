// `gpuprof completion`: shell completion for bash and zsh. The shell scripts
// only call the hidden command `gpuprof __complete WORDS`, which computes the
// candidates from the CLI11 definitions.
#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"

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

// Normalizes --flag=value to the two words "--flag" and "value". Bash passes it
// as three words, and zsh as one.
Words SplitFlagValues(const Words& given) {
  Words words;
  for (const std::string& word : given) {
    const size_t equals = word.find('=');
    // A final "=" means that the value to complete is still empty.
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

// The option's choices, each after the comma-separated items already typed in
// `partial`, the word being completed: "a,b" gives "a,CHOICE".
Words ValuesOf(CLI::Option& option, const std::string& partial) {
  const std::string list_prefix = partial.substr(0, partial.rfind(',') + 1);
  Words values = ChoicesOf(option);
  for (std::string& value : values) value.insert(0, list_prefix);
  return values;
}

// The candidates for the last word within a subcommand. If there are none, the
// shell completes file names.
Words CandidatesIn(CLI::App& command, const Words& words) {
  const std::vector<CLI::Option*> positionals = command.get_options(
      [](CLI::Option* option) { return option->get_positional(); });
  // Scan the words between the subcommand and the last word. `position` counts
  // the positional arguments, and `pending_flag` is a flag whose value comes
  // next.
  size_t position = 0;
  CLI::Option* pending_flag = nullptr;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (std::exchange(pending_flag, nullptr) != nullptr) continue;
    const bool is_flag = absl::StartsWith(words[i], "-");
    // The remaining words belong to the program that `gpuprof run` starts.
    if (words[i] == "--" || (!is_flag && command.get_positionals_at_end())) {
      return {};
    }
    CLI::Option* flag =
        is_flag ? command.get_option_no_throw(words[i]) : nullptr;
    if (flag != nullptr && flag->get_items_expected_max() > 0) {
      pending_flag = flag;
    }
    if (!is_flag) ++position;
  }
  if (pending_flag != nullptr) return ValuesOf(*pending_flag, words.back());
  if (absl::StartsWith(words.back(), "-")) return FlagsOf(command);
  return position < positionals.size()
             ? ValuesOf(*positionals[position], words.back())
             : Words();
}

// The candidates for the last word, before they are filtered by its prefix.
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
  const Words words = SplitFlagValues(typed);
  for (const std::string& candidate : Candidates(app, words)) {
    if (absl::StartsWith(candidate, words.back())) {
      std::cout << candidate << '\n';
    }
  }
}

void AddCompletion(CLI::App& app) {
  auto shell = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand(
      "completion", "Print the tab-completion script for bash or zsh");
  command.footer(
      "The Debian package installs these scripts already.\n\n"
      "Example, for ~/.bashrc:\n"
      "  source <(gpuprof completion bash)");
  AddOption(command, "SHELL", "", *shell, "bash or zsh")
      ->required()
      ->check(OneOf({"bash", "zsh"}));
  command.callback(
      [shell] { std::cout << (*shell == "zsh" ? kZshScript : kBashScript); });
}

}  // namespace gpuprof::cli
