// Converts one sample of `gpuprof monitor` into Prometheus time series.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_SERIES_H_
#define GPUPROF_LIB_TOOLS_MONITOR_SERIES_H_

#include <string>
#include <utility>
#include <vector>

#include "tools/monitor/view.h"

namespace gpuprof::monitor {

using Labels = std::vector<std::pair<std::string, std::string>>;

// A Prometheus metric family: a name, and one value for each set of labels.
struct Family {
  std::string name;
  std::string help;
  bool is_counter = false;
  std::vector<std::pair<Labels, double>> series;
};

struct SeriesOptions {
  size_t max_series = 5000;
  bool dcgm_names = false;  // Also export dcgm-exporter's metric names.
};

// A metric without a value gets no series. Beyond `max_series`, the scopes and
// kernels with the least time are left out first.
std::vector<Family> BuildFamilies(const Frame& frame,
                                  const SeriesOptions& options);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_SERIES_H_
