// Finds each time that a GPU had nothing to run, and what the thread that ended
// it was doing meanwhile.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_IDLE_GAPS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_IDLE_GAPS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/trackers/unknown_times.h"

namespace gpuprof::analysis {

// A GPU takes less than this from one piece of queued work to the next.
inline constexpr int64_t kBackToBackNs = 30'000;

struct Gap {
  [[nodiscard]] int64_t ns() const { return next.span.start_ns - from_ns; }

  const reader::GpuWork& next;
  int64_t from_ns = 0;
  // Until the next work's launch call returned. After that it was queued.
  int64_t host_ns = 0;
  // Where its thread spent that time.
  std::vector<std::pair<Site, int64_t>> sites;
  // Set if that thread was in a call when the GPU ran dry.
  std::optional<HostInterval> waited_in;
  int64_t profiler_ns = 0;
  bool before_first_launch = false;  // Of that kernel on that GPU.
  bool after_migration = false;
};

class IdleGaps final : public reader::Visitor {
 public:
  using OnGap = std::function<void(const Gap&)>;

  explicit IdleGaps(ProcessContext& context);

  // A gap is told before the work that ends it.
  void Subscribe(OnGap subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }
  void OnOverhead(const format::Overhead& overhead) override;
  void OnBreak() override { devices_.clear(); }

 private:
  // What a thread has done since a GPU ran dry.
  struct HostActivityInGap {
    absl::flat_hash_map<Site, int64_t> sites;
    std::optional<HostInterval> waited_in;
  };
  struct Device {
    int64_t busy_until_ns = 0;
    bool migrated_last = false;
    absl::flat_hash_map<uint32_t, HostActivityInGap> threads;
    // Of the launch whose work will start first, as of that launch.
    int64_t next_start_ns = INT64_MAX;
    HostActivityInGap before_launch;
    std::optional<int64_t> overhead_before_ns;  // Until busy_until_ns.
  };

  void Note(const HostInterval& stay);
  // What the thread has done until then.
  HostActivityInGap Snapshot(Device& device, uint32_t tid, int64_t time_ns);
  void Dispatch(Device& device, const reader::GpuWork& next,
                bool is_first_launch);
  // The profiler's until then, which is no earlier than its latest began.
  [[nodiscard]] int64_t OverheadUntil(int64_t time_ns) const;

  const Selection& selection_;
  const ProcessContext& context_;
  const GpuSharing& sharing_;
  HostTracker& host_;
  UnknownTimes unknown_;
  std::map<uint32_t, Device> devices_;
  absl::flat_hash_set<std::pair<uint32_t, format::NameId>> launched_kernels_;
  int64_t overhead_ns_ = 0;
  int64_t overhead_until_ns_ = INT64_MIN;
  std::vector<OnGap> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_IDLE_GAPS_H_
