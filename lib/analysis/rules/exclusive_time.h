// Measures the exclusive time of each kernel or copy: the time in which nothing
// else ran on its GPU. Speeding up the work can save only that time.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_EXCLUSIVE_TIME_H_
#define GPUPROF_LIB_ANALYSIS_RULES_EXCLUSIVE_TIME_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "reader/model/model.h"

namespace gpuprof::analysis {

// A rule keeps one as a member, passes it GPU work with Add() from OnGpuWork(),
// and calls Finish() from EndProcess(). Work that starts later can still
// overlap earlier work, so the results arrive later, through callbacks.
class ExclusiveTime {
 public:
  // Receives the work's exclusive time, possibly in several calls.
  using Callback = std::function<void(int64_t ns)>;

  // Call it for each piece of work in order of start time. `callback` may be
  // null for work that matters only because it overlaps other work.
  void Add(const reader::GpuWork& work, Callback callback) {
    Gpu& gpu = gpus_[work.stream_id.device];
    gpu.AdvanceTo(work.span.start_ns);
    const int64_t end_ns = work.span.end_ns();
    // The new work and the tracked work overlap until the first of them ends,
    // so neither is exclusive before then. From then on, the one that ends
    // later is tracked.
    gpu.from_ns = std::max(gpu.from_ns, std::min(end_ns, gpu.until_ns));
    if (end_ns <= gpu.until_ns) return;
    gpu.until_ns = end_ns;
    gpu.callback = std::move(callback);
  }

  // Reports the remaining time. Call it after the last Add().
  void Finish() {
    for (auto& [id, gpu] : gpus_) gpu.AdvanceTo(INT64_MAX);
  }

 private:
  // Tracks the work that ends last so far on one GPU. It overlaps whatever
  // remains of all other work so far, so only it can still gain exclusive time.
  struct Gpu {
    // Reports the exclusive time up to `time_ns`.
    void AdvanceTo(int64_t time_ns) {
      const int64_t to_ns = std::min(time_ns, until_ns);
      if (callback && to_ns > from_ns) callback(to_ns - from_ns);
      from_ns = std::max(from_ns, time_ns);
    }

    Callback callback;
    int64_t from_ns = INT64_MIN;   // Start of unreported exclusive time.
    int64_t until_ns = INT64_MIN;  // End of the tracked work.
  };

  std::map<uint32_t, Gpu> gpus_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_EXCLUSIVE_TIME_H_
