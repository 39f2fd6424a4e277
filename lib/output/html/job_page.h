// Writes the HTML page of `gpuprof report`: the summary, advice, timeline,
// charts and tables of one job.
#ifndef GPUPROF_LIB_OUTPUT_HTML_JOB_PAGE_H_
#define GPUPROF_LIB_OUTPUT_HTML_JOB_PAGE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/selection.h"
#include "reader/job/job.h"

namespace gpuprof::output {

// Reads the job, and writes the page to `path`. Returns the warnings, which the
// page shows too. If `step_scope` is not empty, the instances of that scope are
// the steps of the heat map of ranks by steps.
absl::StatusOr<std::vector<std::string>> WriteJobPage(
    const reader::JobRequest& job, const analysis::Filter& filter,
    const std::string& step_scope, const std::filesystem::path& path);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_JOB_PAGE_H_
