#include "tools/cli/common.h"

#include <unistd.h>

#include <iostream>
#include <new>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "tools/cli/choices.h"
#include "output/table/machine_readable.h"
#include "output/text/escape.h"

namespace gpuprof::cli {

namespace {

// A name must not steer a terminal. A file gets the name as it is.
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
  command
      .add_option("-f,--format", options.format,
                  "table, csv, json, or columns: JSON by column, with types")
      ->check(OneOf({"table", "csv", "json", "columns"}))
      ->type_name("FORMAT");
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

// In one piece, or other ranks' lines would fall into it.
void Say(absl::string_view message) {
  std::cerr << absl::StrCat("gpuprof: ", output::Printable(message), "\n");
}

void SayFailure(const std::exception& error) {
  Say(dynamic_cast<const std::bad_alloc*>(&error) == nullptr
          ? error.what()
          : "out of memory; read less at once, with --jobs 1, --rank, or "
            "--from "
            "and --to");
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) Say("warning: " + warning);
}

ExitStatus Fail(const absl::Status& status) {
  Say(status.message());
  return kFailure;
}

}  // namespace gpuprof::cli
