// An output name whose placeholders only the program's processes can fill in.
#ifndef GPUPROF_LIB_TOOLS_RUN_PATTERNS_H_
#define GPUPROF_LIB_TOOLS_RUN_PATTERNS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::run {

// The path that it stands for, if it has no placeholder.
std::optional<std::string> PlainPath(absl::string_view name);
// A launcher may yet set the variables that are not set here.
std::string WithStandIns(absl::string_view name);
bool FolderVaries(absl::string_view output);
// Whether one rank's files can be told from another's by their names.
bool NamesTheRank(absl::string_view output);

// Matches every file that any process could write, or any of that rank.
std::string GlobFor(absl::string_view output, std::optional<uint32_t> rank);
std::vector<std::string> Glob(const std::string& pattern);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_PATTERNS_H_
