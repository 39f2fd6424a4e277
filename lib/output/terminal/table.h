// Prints report tables on a terminal, with aligned columns, readable units, and
// names that are shortened to fit.
#ifndef GPUPROF_LIB_OUTPUT_TERMINAL_TABLE_H_
#define GPUPROF_LIB_OUTPUT_TERMINAL_TABLE_H_

#include <unistd.h>

#include <cstddef>
#include <ostream>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "analysis/framework/table.h"

namespace gpuprof::output {

struct TerminalStyle {
  size_t top_rows = 20;  // Maximum rows per table. Zero shows all rows.
  size_t width = 120;    // In columns. Zero never shortens names.
  // The option or command that is suggested when rows are omitted.
  absl::string_view show_all_hint = "--top 0";
};

// Returns the width of the terminal on the file descriptor `fd`, or the default
// width if it is not a terminal.
size_t TerminalWidth(int fd = STDOUT_FILENO);

// Writes each table as its title, its rows or sparklines, and its notes.
void WriteForTerminal(absl::Span<const analysis::Table> tables,
                      const TerminalStyle& style, std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TERMINAL_TABLE_H_
