// Collects the data of the page's section "Over time": each GPU's utilization
// and memory use, telemetry (periodic samples such as power), and counters
// (values that the program samples, such as a loss). All series share the same
// time bins. page/time_series.js draws them.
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
#include "output/text/json.h"

namespace gpuprof::output {

// job_page.cc feeds it one process after another, and then calls Encode. A
// slice is a timeline event, here one sample, and its track identifies the
// series (see analysis/timeline/slice.h).
class TimeSeries {
 public:
  // Divides the time from `first_ns` to `last_ns` into at most 500 equal bins.
  // All times are on the job's common time axis.
  TimeSeries(int64_t first_ns, int64_t last_ns);

  // Adds an interval in which `device` ran the kinds of work in `running`.
  // `process` is a SlicedProcess::index.
  void AddUtilization(size_t process, uint32_t device, int64_t from_ns,
                      int64_t to_ns, analysis::WorkKinds running);
  // Adds one sample of a counter or of memory use.
  void AddValue(const analysis::SlicedProcess& process,
                const analysis::Slice& slice);
  void EndProcess(const analysis::SlicedProcess& process) {
    titles_[process.index] = process.Title();
  }

  [[nodiscard]] bool empty() const { return gpus_.empty() && series_.empty(); }
  [[nodiscard]] json::Encoded Encode() const;

 private:
  // Summarizes the samples in one bin.
  struct Bin {
    double min;
    double max;
    int64_t last_ns;  // The time of the latest sample.
    double last;      // Its value, or NaN if telemetry stops in this bin.
  };
  struct Series {
    std::string name;
    std::vector<std::optional<Bin>> bins;  // nullopt for a bin without samples.
    bool is_telemetry = false;
  };

  [[nodiscard]] size_t BinOf(int64_t time_ns) const;

  int64_t first_ns_;
  int64_t bin_ns_;
  size_t bin_count_;
  std::map<size_t, std::string> titles_;  // By process index.
  // By (process index, device), and by (process index, track).
  std::map<std::pair<size_t, uint32_t>, std::vector<analysis::BusyTimes>> gpus_;
  std::map<std::pair<size_t, analysis::Track>, Series> series_;
  bool has_omitted_series_ = false;  // There were more than kMaxSeries.
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIME_SERIES_H_
