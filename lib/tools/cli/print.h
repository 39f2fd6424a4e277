// Output helpers for all subcommands. Tables go to standard output, and
// messages to standard error.
#ifndef GPUPROF_LIB_TOOLS_CLI_PRINT_H_
#define GPUPROF_LIB_TOOLS_CLI_PRINT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "output/terminal/table.h"
#include "tools/cli/commands.h"

namespace gpuprof::cli {

struct TableOptions {
  std::string format = "table";  // Or "csv", "json" or "columns".
  output::TerminalStyle style = {.width = output::TerminalWidth()};
};

// Adds the --format flag.
void AddFormat(CLI::App& command, TableOptions& options);
void PrintTables(absl::Span<const analysis::Table> tables,
                 const TableOptions& options);

// Prints "gpuprof: MESSAGE" as one line, with control characters escaped.
void PrintMessage(absl::string_view message);
void PrintException(const std::exception& error);
// Call this after printing the tables, so that the warnings stay on the screen.
void PrintWarnings(const std::vector<std::string>& warnings);
// Prints the status's message, and returns kFailure.
ExitStatus Fail(const absl::Status& status);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_PRINT_H_
