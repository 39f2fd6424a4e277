// What every report is: a listener to the event model that ends in a table.
#ifndef GPUPROF_LIB_ANALYSIS_REPORT_H_
#define GPUPROF_LIB_ANALYSIS_REPORT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "analysis/table.h"
#include "reader/model.h"
#include "reader/name_table.h"

namespace gpuprof::analysis {

struct Filter {
  std::vector<uint32_t> devices;  // Empty for all.
  // Since each process's first start(). An event counts if it begins within.
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;
  std::string name_part;
};

class Report : public reader::Visitor {
 public:
  explicit Report(Filter filter) : filter_(std::move(filter)) {}

  void BeginProcess(const format::Process& process,
                    const format::ClockPair& clock) final {
    process_ = process;
    clock_ = clock;
  }

  // Call it once, after the reading.
  virtual Table Finish(const reader::NameTable& names) = 0;

 protected:
  // The one being read.
  [[nodiscard]] const format::Process& process() const { return process_; }
  // A time that can be compared between processes.
  [[nodiscard]] int64_t UnixTime(int64_t time_ns) const {
    return time_ns - clock_.trace_ns + clock_.unix_ns;
  }

  [[nodiscard]] bool WantsTime(int64_t time_ns) const {
    const int64_t since_start = time_ns - process_.start_ns;
    return since_start >= filter_.from_ns.value_or(INT64_MIN) &&
           since_start < filter_.to_ns.value_or(INT64_MAX);
  }
  [[nodiscard]] bool WantsDevice(uint32_t device) const {
    return filter_.devices.empty() ||
           absl::c_linear_search(filter_.devices, device);
  }
  [[nodiscard]] bool Wants(const reader::GpuWork& work) const {
    return WantsTime(work.start_ns) && WantsDevice(work.device);
  }
  template <typename Record>
  [[nodiscard]] bool Wants(const Record& record) const {
    return WantsTime(record.span.start_ns) && WantsDevice(record.place.device);
  }

 private:
  Filter filter_;
  format::Process process_;
  format::ClockPair clock_;
};

struct ReportKind {
  absl::string_view name;
  absl::string_view summary;
  std::unique_ptr<Report> (*make)(const Filter& filter);
  // Shown, where it has something to say, when no report is asked for.
  bool by_default = true;
};

template <typename Kind>
std::unique_ptr<Report> Make(const Filter& filter) {
  return std::make_unique<Kind>(filter);
}

// In the order in which they are shown.
absl::Span<const ReportKind* const> AllReports();

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_REPORT_H_
