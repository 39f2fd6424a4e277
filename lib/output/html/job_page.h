// Builds the HTML page of `gpuprof report` and `gpuprof view`: the summary,
// advice, timeline, charts and tables of one job.
#ifndef GPUPROF_LIB_OUTPUT_HTML_JOB_PAGE_H_
#define GPUPROF_LIB_OUTPUT_HTML_JOB_PAGE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/selection.h"
#include "analysis/timeline/job_axis.h"
#include "output/html/timeline.h"
#include "reader/job/job.h"

namespace gpuprof::output {

struct JobPage {
  std::string html;
  std::vector<std::string> warnings;  // The page shows them too.
  analysis::JobAxis axis;
  std::unique_ptr<Timeline> timeline;
};

// Reads the job, and makes its page. If `step_scope` is not empty, the
// instances of that scope are the steps of the heat map of ranks by steps. With
// a `served_version`, the page is for `gpuprof view`: its script fetches
// details, and its timeline keeps all events.
absl::StatusOr<JobPage> BuildJobPage(
    const reader::JobRequest& job, const analysis::Filter& filter,
    const std::string& step_scope,
    std::optional<uint32_t> served_version = std::nullopt);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_JOB_PAGE_H_
