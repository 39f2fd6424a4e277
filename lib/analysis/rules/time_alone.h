// Finds how long each piece of work had its GPU to itself. Only then can making
// it faster win time.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_TIME_ALONE_H_
#define GPUPROF_LIB_ANALYSIS_RULES_TIME_ALONE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "reader/model/model.h"

namespace gpuprof::analysis {

class TimeAlone {
 public:
  // Gets that time, perhaps in parts. Null for work that is of no interest.
  using Count = std::function<void(int64_t ns)>;

  void Add(const reader::GpuWork& work, Count count) {
    Gpu& gpu = gpus_[work.place.device];
    gpu.Settle(work.span.start_ns);
    const int64_t end_ns = work.span.end_ns();
    gpu.alone_from_ns =
        std::max(gpu.alone_from_ns, std::min(end_ns, gpu.until_ns));
    if (end_ns <= gpu.until_ns) return;
    gpu.until_ns = end_ns;
    gpu.count = std::move(count);
  }

  void Finish() {
    for (auto& [id, gpu] : gpus_) gpu.Settle(INT64_MAX);
  }

 private:
  // Of the work that ends last, which alone can be alone.
  struct Gpu {
    void Settle(int64_t time_ns) {
      const int64_t to_ns = std::min(time_ns, until_ns);
      if (count && to_ns > alone_from_ns) count(to_ns - alone_from_ns);
      alone_from_ns = std::max(alone_from_ns, time_ns);
    }

    Count count;
    int64_t alone_from_ns = INT64_MIN;
    int64_t until_ns = INT64_MIN;
  };

  std::map<uint32_t, Gpu> gpus_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_TIME_ALONE_H_
