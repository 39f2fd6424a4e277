// Prints the results of the subcommands: tables to standard output, in the
// format that --format selects, and messages and warnings to standard error.
#include "tools/cli/print.h"

#include <unistd.h>

#include <iostream>
#include <new>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "output/table/machine_readable.h"
#include "output/text/escape.h"
#include "tools/cli/flags.h"

namespace gpuprof::cli {

namespace {

// On a terminal, escapes control characters so that a name in a trace cannot
// inject escape sequences. A file or pipe gets the names unchanged.
void PrintCsv(absl::Span<const analysis::Table> tables) {
  if (isatty(STDOUT_FILENO) == 0) return output::WriteCsv(tables, std::cout);
  std::stringstream text;
  output::WriteCsv(tables, text);
  for (std::string line; std::getline(text, line);) {
    std::cout << output::Printable(line) << '\n';
  }
}

}  // namespace

void AddFormat(CLI::App& command, TableOptions& options) {
  AddOption(command, "-f,--format", "FORMAT", options.format,
            "table (default), csv, json, or columns (typed JSON by column)")
      ->check(OneOf({"table", "csv", "json", "columns"}));
}

void PrintTables(absl::Span<const analysis::Table> tables,
                 const TableOptions& options) {
  if (options.format == "json") {
    output::WriteJson(tables, std::cout);
  } else if (options.format == "columns") {
    output::WriteColumns(tables, std::cout);
  } else if (options.format == "csv") {
    PrintCsv(tables);
  } else {
    output::WriteForTerminal(tables, options.style, std::cout);
  }
}

// One write, so that the lines of other ranks cannot interleave with this one.
void PrintMessage(absl::string_view message) {
  std::cerr << absl::StrCat("gpuprof: ", output::Printable(message), "\n");
}

void PrintException(const std::exception& error) {
  PrintMessage(dynamic_cast<const std::bad_alloc*>(&error) == nullptr
                   ? error.what()
                   : "out of memory; read less at once, with --jobs 1, --rank, "
                     "or --from and --to");
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    PrintMessage("warning: " + warning);
  }
}

ExitStatus Fail(const absl::Status& status) {
  PrintMessage(status.message());
  return kFailure;
}

}  // namespace gpuprof::cli
