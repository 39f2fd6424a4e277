// Writes the HTML pages of `gpuprof diff` and `gpuprof scaling`.
// page/comparisons.js draws their charts.
#ifndef GPUPROF_LIB_OUTPUT_HTML_COMPARISON_PAGES_H_
#define GPUPROF_LIB_OUTPUT_HTML_COMPARISON_PAGES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/compare/diff.h"
#include "analysis/compare/scaling.h"

namespace gpuprof::output {

absl::Status WriteDiffPage(const analysis::DiffRequest& request,
                           const analysis::Diff& diff,
                           const std::filesystem::path& path);
// `runs` has the paths of the compared runs.
absl::Status WriteScalingPage(const std::vector<std::string>& runs,
                              const analysis::Scaling& scaling,
                              const std::filesystem::path& path);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_COMPARISON_PAGES_H_
