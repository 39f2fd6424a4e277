// What the user asked to look at.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_SELECTION_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_SELECTION_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "reader/model/model.h"

namespace gpuprof::analysis {

inline constexpr int64_t kWidestBinNs = int64_t{10'000} * 3600 * 1'000'000'000;

struct SharedGpus;

struct Filter {
  std::vector<uint32_t> devices;  // Empty for all.
  // Since each process's first start(). An event counts if it begins within.
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;
  std::string name_part;
  std::string scope;            // Whose instances are the steps, if not empty.
  std::optional<int64_t> step;  // The one to follow the critical path of.
  std::optional<int64_t> bin_ns;  // Nothing for a width that suits the trace.
  // Whether to pair the ranks' messages, which takes time and temporary space.
  bool pairs_messages = true;
  // Hearing sets it, when it reads a job again because processes share a GPU.
  std::shared_ptr<const SharedGpus> shared_gpus;
};

// A filter, for one process.
struct Selection {
  [[nodiscard]] bool WantsTime(int64_t time_ns) const {
    const int64_t since_start = time_ns - start_ns;
    return since_start >= filter.from_ns.value_or(INT64_MIN) &&
           since_start < filter.to_ns.value_or(INT64_MAX);
  }
  [[nodiscard]] bool WantsDevice(uint32_t device) const {
    return filter.devices.empty() ||
           absl::c_linear_search(filter.devices, device);
  }
  template <typename Record>
  [[nodiscard]] bool Wants(const Record& record) const {
    return WantsTime(record.span.start_ns) && WantsDevice(record.place.device);
  }

  // The part of the work that lies in the wanted time, also if it began before.
  [[nodiscard]] std::optional<format::Span> PartOf(
      const reader::GpuWork& work) const {
    const int64_t from_ns = std::max(work.span.start_ns - start_ns,
                                     filter.from_ns.value_or(INT64_MIN));
    const int64_t to_ns = std::min(work.span.end_ns() - start_ns,
                                   filter.to_ns.value_or(INT64_MAX));
    if (!WantsDevice(work.place.device) || (to_ns <= from_ns && !Wants(work))) {
      return std::nullopt;
    }
    return format::Span{start_ns + from_ns, to_ns - from_ns};
  }

  Filter filter;
  int64_t start_ns = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_SELECTION_H_
