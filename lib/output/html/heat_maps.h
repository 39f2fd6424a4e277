// The reports matrix and matrix-nodes as grids.
#ifndef GPUPROF_LIB_OUTPUT_HTML_HEAT_MAPS_H_
#define GPUPROF_LIB_OUTPUT_HTML_HEAT_MAPS_H_

#include <string>
#include <vector>

#include "analysis/framework/table.h"

namespace gpuprof::output {

// One object of JSON for each kind of traffic that has two ends or more. Ends
// are added up in blocks where they are more than `most_ends`.
std::vector<std::string> HeatMapsOf(const analysis::Table& matrix,
                                    size_t most_ends);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_HEAT_MAPS_H_
