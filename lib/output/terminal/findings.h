// Advice for people.
#ifndef GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_
#define GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_

#include <ostream>

#include "analysis/framework/table.h"
#include "output/terminal/table.h"

namespace gpuprof::output {

// Gives each finding that matters a paragraph, and the rest one line together.
void WriteFindings(const analysis::Table& findings, const TerminalStyle& style,
                   std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_
