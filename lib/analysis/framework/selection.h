// The part of a job that the user asked to analyze, and the tests that
// analyzers apply to records.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_SELECTION_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_SELECTION_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "analysis/names/kernel_class.h"
#include "analysis/totals/peak_rates.h"
#include "reader/model/model.h"

namespace gpuprof::analysis {

// The largest value of --bin: 10,000 hours.
inline constexpr int64_t kMaxBinNs = int64_t{10'000} * 3600 * 1'000'000'000;

struct SharedGpus;

// One --where KEY=VALUE, which tests a named argument.
struct ArgumentCondition {
  enum class Relation {
    kEqual,
    kNotEqual,
    kLess,
    kLessOrEqual,
    kGreater,
    kGreaterOrEqual
  };

  std::string key;
  Relation relation = Relation::kEqual;
  std::string value;
};

// The options of an analysis, which are the same for all processes.
struct Filter {
  std::vector<uint32_t> devices;  // Empty selects all GPUs.
  // The selected time range [from_ns, to_ns), relative to when each process
  // first started recording. An event is selected if it begins in the range.
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;
  // If set, it narrows that range for each process; see JobAxis::Narrow().
  std::function<std::pair<int64_t, int64_t>(const format::Process&)> range_of;
  // Only the table rows whose name contains this text are kept.
  std::string name_part;
  // --scope. If not empty, the instances of the scope with this name are the
  // steps (the iterations of the main loop), and the efficiency and scaling
  // analyses measure only the time inside it.
  std::string scope;
  // --by and --where; see trackers/argument_groups.h.
  std::vector<std::string> by;
  std::vector<ArgumentCondition> where;
  std::vector<KernelClassPattern> kernel_classes;  // The first match counts.
  PeakRates peaks;  // --peak, which replaces the rates of gpuprof's table.
  // The number of the step whose critical path is computed.
  std::optional<int64_t> step;
  // The bin width of plots over time. If unset, it is chosen to suit the trace.
  std::optional<int64_t> bin_ns;
  // Whether to match sends with receives across ranks, which takes time and
  // temporary disk space. The summary of `gpuprof run` turns it off for large
  // traces.
  bool match_messages = true;
  // Set by AnalysisPass when it reads a job again because processes share a
  // GPU.
  std::shared_ptr<const SharedGpus> shared_gpus;
};

// A Filter applied to one process. Times passed to it are on that process's
// trace clock.
struct Selection {
  static Selection Of(Filter filter, const format::Process& process) {
    if (const auto range_of = std::exchange(filter.range_of, nullptr)) {
      const auto [from_ns, to_ns] = range_of(process);
      filter.from_ns = std::max(from_ns, filter.from_ns.value_or(INT64_MIN));
      filter.to_ns = std::min(to_ns, filter.to_ns.value_or(INT64_MAX));
    }
    return {std::move(filter), process.start_ns};
  }

  // Whether the time lies in the selected range.
  [[nodiscard]] bool WantsTime(int64_t time_ns) const {
    const int64_t since_start = time_ns - start_ns;
    return since_start >= filter.from_ns.value_or(INT64_MIN) &&
           since_start < filter.to_ns.value_or(INT64_MAX);
  }
  // The selected range [FirstTime(), EndTime()).
  [[nodiscard]] int64_t FirstTime() const {
    return filter.from_ns ? TimeAt(*filter.from_ns) : INT64_MIN;
  }
  [[nodiscard]] int64_t EndTime() const {
    return filter.to_ns ? TimeAt(*filter.to_ns) : INT64_MAX;
  }
  // Converts a time since the start to a timestamp, without overflow.
  [[nodiscard]] int64_t TimeAt(int64_t since_start_ns) const {
    return since_start_ns >= INT64_MAX / 4 ? INT64_MAX
                                           : start_ns + since_start_ns;
  }
  // Whether the GPU is selected.
  [[nodiscard]] bool WantsDevice(uint32_t device) const {
    return filter.devices.empty() ||
           absl::c_linear_search(filter.devices, device);
  }
  // Whether the record starts in the selected range, on a selected GPU.
  template <typename Record>
  [[nodiscard]] bool Wants(const Record& record) const {
    return WantsTime(record.span.start_ns) &&
           WantsDevice(record.stream_id.device);
  }

  // Returns the part of `work` that lies in the selected range, even if the
  // work began earlier. Returns nullopt if there is no such part, or if the GPU
  // is not selected.
  [[nodiscard]] std::optional<format::Span> ClippedSpan(
      const reader::GpuWork& work) const {
    const int64_t from_ns = std::max(work.span.start_ns - start_ns,
                                     filter.from_ns.value_or(INT64_MIN));
    const int64_t to_ns = std::min(work.span.end_ns() - start_ns,
                                   filter.to_ns.value_or(INT64_MAX));
    // Work of zero duration has an empty part, but counts if it starts in the
    // range.
    if (!WantsDevice(work.stream_id.device) ||
        (to_ns <= from_ns && !Wants(work))) {
      return std::nullopt;
    }
    return format::Span{start_ns + from_ns, to_ns - from_ns};
  }

  Filter filter;
  int64_t start_ns = 0;  // When the process first started recording.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_SELECTION_H_
