// Collects the data of the page's section "Steps", a heat map of ranks by steps
// (iterations of the main loop). page/step_map.js draws it.
#ifndef GPUPROF_LIB_OUTPUT_HTML_STEP_MAP_H_
#define GPUPROF_LIB_OUTPUT_HTML_STEP_MAP_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "analysis/framework/table.h"
#include "analysis/timeline/step_grid.h"
#include "output/text/json.h"

namespace gpuprof::output {

// Returns the heat map's rows and columns for the ranks and steps in `index`.
analysis::GridLayout StepMapLayout(const analysis::StepIndex& index);

// Reads the job for the heat map. `scopes` is the table of the report
// "scopes-ranks", from which the scopes that the map offers are chosen.
absl::StatusOr<analysis::StepGrid> ReadStepMap(const reader::JobRequest& job,
                                               const analysis::Filter& filter,
                                               analysis::GridLayout layout,
                                               const analysis::Table& scopes);

// Encodes the whole step, and then scopes until there are `max_cells` cells.
// `total_scopes` is the number of scopes in the job.
json::Encoded EncodeStepMap(const analysis::StepGrid& grid, size_t total_scopes,
                            size_t max_cells);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_STEP_MAP_H_
