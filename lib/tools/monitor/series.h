// A moment as Prometheus's series.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_SERIES_H_
#define GPUPROF_LIB_TOOLS_MONITOR_SERIES_H_

#include <string>
#include <utility>
#include <vector>

#include "tools/monitor/view.h"

namespace gpuprof::monitor {

using Labels = std::vector<std::pair<std::string, std::string>>;

struct Family {
  std::string name;
  std::string help;
  bool is_counter = false;
  std::vector<std::pair<Labels, double>> series;
};

struct SeriesOptions {
  size_t most = 5000;
  bool dcgm_names = false;  // As well as ours.
};

// What is not known has no series. Past the bound, the programs' least busy
// names go first.
std::vector<Family> FamiliesOf(const Moment& moment,
                               const SeriesOptions& options);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_SERIES_H_
