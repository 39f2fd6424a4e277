// Prints the findings of `gpuprof advise` on a terminal.
#ifndef GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_
#define GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_

#include <ostream>

#include "analysis/framework/table.h"
#include "output/terminal/table.h"

namespace gpuprof::output {

// Writes a paragraph for each significant finding, and then lists the minor
// findings in one sentence. With style.top_rows == 0, every finding gets a
// paragraph.
void WriteFindings(const analysis::Table& findings, const TerminalStyle& style,
                   std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_
