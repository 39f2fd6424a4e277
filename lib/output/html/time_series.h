// Each GPU's use, its memory and the counters, in the same bins of time.
#ifndef GPUPROF_LIB_OUTPUT_HTML_TIME_SERIES_H_
#define GPUPROF_LIB_OUTPUT_HTML_TIME_SERIES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/timeline/slice.h"
#include "analysis/trackers/gpu_use.h"

namespace gpuprof::output {

class TimeSeries {
 public:
  TimeSeries(int64_t first_ns, int64_t last_ns);

  void AddUse(size_t process, uint32_t device, int64_t from_ns, int64_t to_ns,
              analysis::Running running);
  // Of a counter, or of memory.
  void AddValue(const analysis::SlicedProcess& process,
                const analysis::Slice& slice);
  void EndProcess(const analysis::SlicedProcess& process) {
    titles_[process.index] = process.Title();
  }

  [[nodiscard]] bool empty() const { return gpus_.empty() && series_.empty(); }
  [[nodiscard]] std::string Json() const;

 private:
  struct Extremes {
    double least;
    double most;
    int64_t last_ns;
    double last;  // Not a number where the samples stop.
  };
  struct Series {
    std::string name;
    std::vector<std::optional<Extremes>> bins;
    bool sampled = false;
  };

  [[nodiscard]] size_t BinOf(int64_t time_ns) const;

  int64_t first_ns_;
  int64_t bin_ns_;
  size_t bins_;
  std::map<size_t, std::string> titles_;
  std::map<std::pair<size_t, uint32_t>, std::vector<analysis::BusyTimes>> gpus_;
  std::map<std::pair<size_t, analysis::Track>, Series> series_;
  bool series_left_out_ = false;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIME_SERIES_H_
