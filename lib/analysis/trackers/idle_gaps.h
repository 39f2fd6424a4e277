// Finds the gaps in which a GPU had nothing to run. For each gap, it records
// what the host thread that launched the next work was doing in the meantime,
// as its time at each Site (a scope, PyTorch operator and API call).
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
#include "analysis/trackers/python_times.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/trackers/unknown_times.h"

namespace gpuprof::analysis {

// Two operations that are already queued normally run less than this far apart
// on the GPU. A longer gap has some other cause.
inline constexpr int64_t kBackToBackNs = 30'000;

// The Python samples of one thread during a gap.
struct PythonInGap {
  absl::flat_hash_map<Site, PythonTimes> by_site;  // Site::call is not set.
  PythonTimes gil_holders;  // For the samples that waited for the GIL.
};

// An idle interval of one GPU. It is valid only during the subscriber's call.
struct Gap {
  [[nodiscard]] int64_t ns() const { return next.span.start_ns - from_ns; }
  // Adds the samples that found the launching thread at `site` to `times`.
  void AddPythonLines(const Site& site, PythonTimes& times) const {
    if (python == nullptr) return;
    const auto found = python->by_site.find(site);
    if (found != python->by_site.end()) times.Add(found->second);
  }

  const reader::GpuWork& next;  // The work that ends the gap.
  int64_t from_ns = 0;
  // The part of the gap until the launch call of `next` returned. For the rest
  // of the gap, `next` was queued. Zero if the launch was not recorded.
  int64_t host_ns = 0;
  // How the launching thread spent `host_ns`, in ns for each site.
  std::vector<std::pair<Site, int64_t>> sites;
  // The API call that the launching thread was in when the GPU became idle, if
  // any.
  std::optional<HostInterval> call_at_start;
  int64_t profiler_ns = 0;  // The profiler's own overhead during the gap.
  // Whether `next` is the first launch of its kernel on this GPU.
  bool before_first_launch = false;
  // Whether the work before the gap was a migration of unified memory.
  bool after_migration = false;
  const PythonInGap* python = nullptr;  // Of the launching thread, or null.
};

// A report or rule gets the process's instance with context.Use<IdleGaps>(),
// and subscribes to it. A gap is not reported if recording was stopped or part
// of the trace is missing during it, or if it may hide unrecorded work.
class IdleGaps final : public reader::Visitor {
 public:
  using OnGap = std::function<void(const Gap&)>;

  explicit IdleGaps(ProcessContext& context);

  // The subscriber receives each gap before its own OnGpuWork() receives the
  // work that ends the gap.
  void Subscribe(OnGap subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }
  void OnOverhead(const format::Overhead& overhead) override;
  void OnPythonSample(const format::PythonSample& sample) override;
  void OnBreak() override { devices_.clear(); }

 private:
  // What one thread has done since a GPU became idle.
  struct HostActivityInGap {
    absl::flat_hash_map<Site, int64_t> sites;  // Time in ns.
    std::optional<HostInterval> call_at_start;
  };
  // The state of one GPU. Each OnGpuWork() for that GPU resets it.
  struct Device {
    int64_t busy_until_ns = 0;
    bool ran_migration_last = false;
    absl::flat_hash_map<uint32_t, HostActivityInGap> threads;  // By tid.
    // The earliest start of any work launched while the GPU was idle, and the
    // launching thread's activity up to that launch.
    int64_t next_start_ns = INT64_MAX;
    HostActivityInGap before_launch;
    absl::flat_hash_map<uint32_t, PythonInGap> python;  // By tid.
    // OverheadUntil(busy_until_ns), saved before later overhead is added.
    std::optional<int64_t> overhead_before_ns;
  };

  // Adds the interval to its thread's activity for each GPU that is idle.
  void AddInterval(const HostInterval& interval);
  // Returns the thread's activity from the start of the gap until `time_ns`.
  HostActivityInGap Snapshot(Device& device, uint32_t tid, int64_t time_ns);
  // Builds the gap that `next` ends, and passes it to the subscribers.
  void PublishGap(Device& device, const reader::GpuWork& next,
                  bool is_first_launch);
  // Returns the profiler's total overhead up to `time_ns`, which must not
  // precede the start of the latest overhead record.
  [[nodiscard]] int64_t OverheadUntil(int64_t time_ns) const;

  const ProcessContext& context_;
  const GpuSharing& sharing_;
  HostTracker& host_;
  UnknownTimes unknown_;
  std::map<uint32_t, Device> devices_;
  // The pairs of GPU and kernel name seen so far.
  absl::flat_hash_set<std::pair<uint32_t, format::NameId>> launched_kernels_;
  // The length of the union of all overhead records so far, and its end.
  int64_t overhead_ns_ = 0;
  int64_t overhead_until_ns_ = INT64_MIN;
  std::vector<OnGap> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_IDLE_GAPS_H_
