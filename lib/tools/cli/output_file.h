// How the commands that make files write them.
#ifndef GPUPROF_LIB_TOOLS_CLI_OUTPUT_FILE_H_
#define GPUPROF_LIB_TOOLS_CLI_OUTPUT_FILE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tools/cli/commands.h"
#include "output/files/staging.h"

namespace gpuprof::cli {

struct OutputOptions {
  std::string path;
  bool overwrite = false;
  // An earlier export cannot be told from another tool's trace, but a page can.
  bool is_page = true;
};

CLI::Option* AddOutput(CLI::App& command, OutputOptions& options,
                       const std::string& help);

// Puts the result in its place only if `write` succeeds, and says so. Unless
// asked, it replaces none of `traces` and no file of gpuprof's own, and a page
// replaces no trace at all.
absl::Status WriteOutput(
    const OutputOptions& options, const std::vector<std::string>& traces,
    absl::FunctionRef<absl::Status(const output::Staging&)> write);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_OUTPUT_FILE_H_
