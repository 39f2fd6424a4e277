// `gpuprof man`: generates the man page gpuprof(1), in roff, from the CLI11
// definitions of the subcommands.
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tools/cli/commands.h"

namespace gpuprof::cli {
namespace {

constexpr char kLastSections[] = R"(.SH ENVIRONMENT
Each flag of
.B run
that sets a recording option also has an environment variable. For example,
.B \-\-flush\-interval
is
.BR GPUPROF_FLUSH_INTERVAL .
A program that links gpuprof reads these variables too.
.SH EXIT STATUS
0 on success, 1 on a failure, and 2 for wrong usage.
.B run
exits as its program does.
.SH SEE ALSO
The manual, which is installed in
.IR share/doc/gpuprof .
)";

// Escapes `text` as one line of roff. The leading \& keeps a line that starts
// with a dot from being read as a roff request.
std::string RoffLine(absl::string_view text) {
  return absl::StrCat(
      "\\&",
      absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}}),
      "\n");
}

// Converts a --help footer. Its indented lines are tables and examples, so roff
// must not reflow them.
void WriteFooter(const std::string& footer) {
  for (const absl::string_view part :
       absl::StrSplit(footer, "\n\n", absl::SkipEmpty())) {
    std::cout << ".PP\n";
    for (const absl::string_view line :
         absl::StrSplit(part, '\n', absl::SkipEmpty())) {
      const bool indented = absl::StartsWith(line, " ");
      std::cout << (indented ? ".nf\n" : "") << RoffLine(line)
                << (indented ? ".fi\n" : "");
    }
  }
}

void WriteCommand(const CLI::App& command) {
  std::string usage =
      absl::StrCat("gpuprof ", command.get_name(), " [OPTIONS]");
  std::string options;
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    std::string names =
        option->get_name(/*positional=*/true, /*all_options=*/true);
    if (!option->nonpositional()) {
      absl::StrAppend(&usage, option->get_required() ? " " : " [", names,
                      option->get_items_expected_max() > 1 ? "..." : "",
                      option->get_required() ? "" : "]");
    } else if (option->get_items_expected_max() > 0) {
      absl::StrAppend(&names, " ", option->get_type_name());
    }
    absl::StrAppend(&options, ".TP\n.B ",
                    RoffLine(absl::StrReplaceAll(names, {{",-", ", -"}})),
                    RoffLine(option->get_description()));
  }
  std::cout << ".SS " << RoffLine(usage)
            << RoffLine(command.get_description() + ".") << options;
  WriteFooter(command.get_footer());
}

void WriteManPage(const CLI::App& app) {
  std::cout << R"(.TH GPUPROF 1 "" ")" << Version() << "\"\n.nh\n.ad l\n"
            << ".SH NAME\ngpuprof \\- profile GPU and MPI programs\n"
            << ".SH SYNOPSIS\n.B gpuprof\n.I COMMAND\n.RI [ OPTIONS ]\n"
            << ".SH DESCRIPTION\n"
            << RoffLine(app.get_description());
  WriteFooter(app.get_footer());
  std::cout << ".SH COMMANDS\n";
  for (const CLI::App* command : app.get_subcommands({})) {
    WriteCommand(*command);
  }
  std::cout << kLastSections;
}

}  // namespace

void AddMan(CLI::App& app) {
  app.add_subcommand("man", "Print the man page")
      ->footer("Example:\n  gpuprof man | man -l -")
      ->callback([&app] { WriteManPage(app); });
}

}  // namespace gpuprof::cli
