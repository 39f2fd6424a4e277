// How the commands print: tables to standard output, messages to standard
// error.
#ifndef GPUPROF_LIB_TOOLS_CLI_COMMON_H_
#define GPUPROF_LIB_TOOLS_CLI_COMMON_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/cli/commands.h"
#include "output/terminal/table.h"

namespace gpuprof::cli {

struct TableOptions {
  std::string format = "table";
  output::TerminalStyle style = {.width = output::TerminalWidth()};
};

void AddFormat(CLI::App& command, TableOptions& options);
void PrintTables(absl::Span<const analysis::Table> tables,
                 const TableOptions& options);

void Say(absl::string_view message);
// Call it last, so that they stay on the screen.
void SayFailure(const std::exception& error);
void PrintWarnings(const std::vector<std::string>& warnings);
// Says the message.
ExitStatus Fail(const absl::Status& status);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_COMMON_H_
