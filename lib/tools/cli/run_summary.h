// What `gpuprof run` prints at the end, all on standard error.
#ifndef GPUPROF_LIB_TOOLS_CLI_RUN_SUMMARY_H_
#define GPUPROF_LIB_TOOLS_CLI_RUN_SUMMARY_H_

#include <string>
#include <vector>

namespace gpuprof::cli {

// The main tables' top rows, and the top advice.
void PrintSummary(const std::vector<std::string>& traces, bool first_rank_only);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_RUN_SUMMARY_H_
