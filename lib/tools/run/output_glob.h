// Handles output names with placeholders for `gpuprof run`: %h is the host, %p
// the process id, %r the rank, and %q{VAR} an environment variable. Only the
// profiled processes can expand those, so the command finds their trace files
// with glob patterns. An output name is a file if it ends in .gpuprof, and
// otherwise a folder.
#ifndef GPUPROF_LIB_TOOLS_RUN_OUTPUT_GLOB_H_
#define GPUPROF_LIB_TOOLS_RUN_OUTPUT_GLOB_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::run {

// Returns the path that `name` denotes, or nullopt if it has a placeholder.
std::optional<std::string> LiteralPath(absl::string_view name);
// Expands each %q{VAR}, with a dummy value if VAR is unset, since a launcher
// may set it later. The result serves only to validate the name.
std::string WithDummyVariables(absl::string_view name);
// Whether the folder of the trace files can differ between processes.
bool FolderHasPlaceholder(absl::string_view output);
// Whether a file's name shows which rank wrote it.
bool NameIncludesRank(absl::string_view output);

// A glob pattern that matches every trace file that `output` could produce, or
// only those of `rank` if that is given.
std::string GlobFor(absl::string_view output, std::optional<uint32_t> rank);
// The files that match `pattern`, sorted, as glob(3) finds them.
std::vector<std::string> Glob(const std::string& pattern);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_OUTPUT_GLOB_H_
