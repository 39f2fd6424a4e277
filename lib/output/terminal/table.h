// Tables for people.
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
  size_t top_rows = 20;                      // Zero for all.
  size_t width = 120;                        // Zero leaves names whole.
  absl::string_view way_to_all = "--top 0";  // Named where rows are left out.
};

// The width of the terminal on that descriptor, or the default if it is none.
size_t TerminalWidth(int descriptor = STDOUT_FILENO);

void WriteForTerminal(absl::Span<const analysis::Table> tables,
                      const TerminalStyle& style, std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TERMINAL_TABLE_H_
