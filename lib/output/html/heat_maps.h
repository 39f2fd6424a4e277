// Converts the traffic reports of `gpuprof stats`, "matrix" and "matrix-nodes"
// (the same by node), which have a row per kind of traffic, source and
// destination, to the square grids that page/heat_map.js draws.
#ifndef GPUPROF_LIB_OUTPUT_HTML_HEAT_MAPS_H_
#define GPUPROF_LIB_OUTPUT_HTML_HEAT_MAPS_H_

#include <vector>

#include "output/text/json.h"

namespace gpuprof::output {

// Returns a JSON object for each kind of traffic that has at least two
// endpoints (ranks, nodes, GPUs or the host). If there are more than
// `max_endpoints`, consecutive endpoints are summed in blocks.
std::vector<json::Encoded> EncodeHeatMaps(const analysis::Table& matrix,
                                          size_t max_endpoints);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_HEAT_MAPS_H_
