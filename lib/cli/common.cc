#include "cli/common.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/choices.h"
#include "output/machine.h"
#include "output/text.h"

namespace gpuprof::cli {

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
    output::WriteCsv(tables, std::cout);
  } else {
    output::WriteForTerminal(tables, options.style, std::cout);
  }
}

// In one piece, or other ranks' lines would fall into it.
void Say(absl::string_view message) {
  std::cerr << absl::StrCat("gpuprof: ", output::Printable(message), "\n");
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) Say("warning: " + warning);
}

ExitStatus Fail(const absl::Status& status) {
  Say(status.message());
  return kFailure;
}

}  // namespace gpuprof::cli
