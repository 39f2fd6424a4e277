// Writes the output files of `report`, `export`, `diff` and `scaling` safely:
// no partial file is left behind, and no trace is overwritten by accident.
#ifndef GPUPROF_LIB_TOOLS_CLI_OUTPUT_FILE_H_
#define GPUPROF_LIB_TOOLS_CLI_OUTPUT_FILE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "output/files/staging.h"
#include "tools/cli/commands.h"

namespace gpuprof::cli {

struct OutputOptions {
  std::string path;
  bool overwrite = false;
  // Whether the output is an HTML report. If so, WriteOutput also refuses to
  // replace another tool's trace, unless `overwrite` is set or the name ends in
  // .html. Exports skip that check, because an earlier export looks like such a
  // trace.
  bool is_page = true;
};

// Adds --output and --overwrite, and returns --output.
CLI::Option* AddOutput(CLI::App& command, OutputOptions& options,
                       const std::string& help);

// Calls `write`, which writes to the temporary path of its Staging argument,
// and, if it succeeds, moves the result to `options.path` and prints its name.
// Without `options.overwrite`, refuses to replace one of the input `traces` or
// any .gpuprof file.
absl::Status WriteOutput(
    const OutputOptions& options, const std::vector<std::string>& traces,
    absl::FunctionRef<absl::Status(const output::Staging&)> write);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_OUTPUT_FILE_H_
