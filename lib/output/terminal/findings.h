// Prints the findings of `gpuprof advise` on a terminal.
#ifndef GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_
#define GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_

#include <ostream>

#include "analysis/framework/table.h"
#include "output/terminal/table.h"

namespace gpuprof::output {

// `findings` is the table analysis::Advice::findings: one row per problem, with
// its potential saving in the column saving_ns, and that saving's fraction of
// the run time in saving_share. Writes a paragraph for up to style.top_rows
// findings whose saving_share is at least analysis::kMinSignificantShare, and
// then lists the other findings in one sentence. A finding without a saving,
// such as a hang, always gets a paragraph, as does every finding if
// style.top_rows == 0.
void WriteFindings(const analysis::Table& findings, const TerminalStyle& style,
                   std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TERMINAL_FINDINGS_H_
