// The summary that `gpuprof run` prints on standard error after the program
// ends.
#ifndef GPUPROF_LIB_TOOLS_CLI_RUN_SUMMARY_H_
#define GPUPROF_LIB_TOOLS_CLI_RUN_SUMMARY_H_

#include <string>
#include <vector>

namespace gpuprof::cli {

// Reads `traces`, and prints the top rows of the most relevant tables of
// `gpuprof stats`, the top findings of `gpuprof advise`, and all warnings.
// `first_rank_only` selects rank 0, for when the other ranks' traces could not
// be identified.
void PrintSummary(const std::vector<std::string>& traces, bool first_rank_only);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_RUN_SUMMARY_H_
