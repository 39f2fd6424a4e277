// The flags and the printing that several commands share.
#ifndef GPUPROF_LIB_CLI_COMMON_H_
#define GPUPROF_LIB_CLI_COMMON_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "cli/commands.h"
#include "output/terminal.h"

namespace gpuprof::cli {

struct TableOptions {
  std::string format = "table";
  output::TerminalStyle style = {.width = output::TerminalWidth()};
};

void AddFormat(CLI::App& command, TableOptions& options);
void AddTime(CLI::App& command, const std::string& flag,
             std::optional<int64_t>& ns, const std::string& help);

void PrintTables(absl::Span<const analysis::Table> tables,
                 const TableOptions& options);
// Prints the message.
ExitStatus Fail(const absl::Status& status);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_CLI_COMMON_H_
