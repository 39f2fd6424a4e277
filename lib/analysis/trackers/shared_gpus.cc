// Detects the GPUs that several processes of a job share, and merges the busy
// and idle intervals of those processes into one timeline for each GPU. The
// intervals are converted to Unix time, because each trace has its own clock.
#include "analysis/trackers/shared_gpus.h"

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/framework/analysis_pass.h"

namespace gpuprof::analysis {
namespace {

using Interval = SharedGpu::Interval;

// Returns a key that identifies the process in every pass over the job.
std::string ProcessKey(const ProcessContext& context) {
  const format::Process& process = context.process();
  return absl::StrCat(process.rank.value_or(0), " ", process.pid, " ",
                      context.UnixTime(process.start_ns));
}

std::string UuidOf(const ProcessContext& context, uint32_t device) {
  const format::Device* found = context.DeviceOf(device);
  return found == nullptr ? "" : found->uuid;
}

// Merges overlapping intervals into disjoint ones, with a sweep over their
// edges. Time that no interval covers, such as that between two processes, is
// omitted.
std::vector<Interval> MergeIntervals(const std::vector<Interval>& all) {
  // Two extra bits follow those of the kinds of work. kUnknown marks a gap that
  // may hide unrecorded work, and every interval has kCovered. Merged time is
  // unknown only if no process has work running in it.
  constexpr size_t kUnknown = format::kNumKinds;
  constexpr size_t kCovered = kUnknown + 1;
  struct Edge {
    int64_t time_ns;
    WorkKinds bits;
    int delta;  // +1 at an interval's start, and -1 at its end.
  };
  std::vector<Edge> edges;
  edges.reserve(2 * all.size());
  for (const Interval& interval : all) {
    const WorkKinds bits = interval.running |
                           (interval.is_known ? 0 : 1U << kUnknown) |
                           1U << kCovered;
    edges.push_back({interval.from_ns, bits, 1});
    edges.push_back({interval.to_ns, bits, -1});
  }
  absl::c_sort(edges, [](const Edge& a, const Edge& b) {
    return a.time_ns < b.time_ns;
  });
  std::vector<Interval> combined;
  // For each bit, the number of open intervals that have it.
  std::array<int, kCovered + 1> counts = {};
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    WorkKinds running = 0;
    for (size_t bit = 0; bit < counts.size(); ++bit) {
      if ((edges[i].bits >> bit & 1) != 0) counts[bit] += edges[i].delta;
      if (bit < kUnknown && counts[bit] > 0) running |= 1U << bit;
    }
    if (counts[kCovered] > 0 && edges[i + 1].time_ns > edges[i].time_ns) {
      combined.push_back({edges[i].time_ns, edges[i + 1].time_ns, running,
                          running != 0 || counts[kUnknown] == 0});
    }
  }
  return combined;
}

// Collects every process's intervals on the GPUs that have the given UUIDs.
class IntervalCollector final : public Analyzer {
 public:
  struct Gpu {
    std::vector<Interval> intervals;
    // Each process's start time and ProcessKey.
    std::set<std::pair<int64_t, std::string>> processes;
  };

  IntervalCollector(ProcessContext& context, const std::set<std::string>& uuids)
      : Analyzer(context), uuids_(uuids), use_(context.Use<GpuUse>()) {
    const auto make_recorder = [this](bool is_known) {
      return [this, is_known](uint32_t device, int64_t from_ns, int64_t to_ns,
                              WorkKinds running) {
        by_device_[device].push_back(
            {UnixTime(from_ns), UnixTime(to_ns), running, is_known});
      };
    };
    use_.Subscribe(make_recorder(true));
    use_.SubscribeToUnknown(make_recorder(false));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [device, use] : use_.devices()) {
      const std::string uuid = UuidOf(context(), device);
      if (!uuids_.contains(uuid)) continue;
      absl::c_copy(by_device_[device],
                   std::back_inserter(gpus_[uuid].intervals));
      gpus_[uuid].processes = {
          {UnixTime(process().start_ns), ProcessKey(context())}};
    }
    by_device_.clear();
  }

  void Merge(IntervalCollector& later) {
    for (auto& [uuid, gpu] : later.gpus_) {
      absl::c_copy(gpu.intervals, std::back_inserter(gpus_[uuid].intervals));
      gpus_[uuid].processes.merge(gpu.processes);
    }
  }

  [[nodiscard]] const std::map<std::string, Gpu>& gpus() const { return gpus_; }

 private:
  const std::set<std::string>& uuids_;
  GpuUse& use_;
  std::map<uint32_t, std::vector<Interval>> by_device_;
  std::map<std::string, Gpu> gpus_;
};

}  // namespace

int64_t SharedGpu::BusyUntil(int64_t unix_ns) const {
  auto next = absl::c_partition_point(intervals, [=](const Interval& interval) {
    return interval.from_ns < unix_ns;
  });
  while (next != intervals.begin()) {
    if (--next; next->running != 0 || !next->is_known) return next->to_ns;
  }
  return INT64_MIN;
}

absl::StatusOr<SharedGpus> SharedGpus::Read(
    const reader::JobRequest& request, const Filter& filter,
    const std::set<std::string>& uuids) {
  AnalysisPass pass(request, filter);
  const auto collector = pass.Add<IntervalCollector>(std::cref(uuids));
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  SharedGpus shared;
  for (const auto& [uuid, gpu] : collector->gpus()) {
    // Two files of one process, or one file given twice, do not make a GPU
    // shared.
    if (gpu.processes.size() < 2) continue;
    shared.by_uuid[uuid] = {MergeIntervals(gpu.intervals), gpu.processes.size(),
                            gpu.processes.begin()->second};
  }
  return shared;
}

std::set<std::string> GpuSharing::SharedUuids() const {
  std::set<std::string> uuids;
  for (const auto& [uuid, processes] : processes_) {
    if (processes > 1) uuids.insert(uuid);
  }
  return uuids;
}

bool GpuSharing::Reports(uint32_t device) const {
  const SharedGpu* shared = Find(device);
  return shared == nullptr || shared->reporter == ProcessKey(context_);
}

void GpuSharing::OnGpuWork(const reader::GpuWork& work) {
  const auto [entry, added] = devices_.try_emplace(work.stream_id.device);
  if (!added) return;
  const std::string uuid = UuidOf(context_, work.stream_id.device);
  if (uuid.empty()) return;
  processes_[uuid] = 1;
  const auto& shared = context_.selection().filter.shared_gpus;
  if (shared != nullptr && shared->by_uuid.contains(uuid)) {
    entry->second = &shared->by_uuid.at(uuid);
  }
}

void GpuSharing::Merge(GpuSharing& later) {
  AddByKey(processes_, later.processes_);
}

PhysicalGpuUse::PhysicalGpuUse(ProcessContext& context)
    : context_(context),
      sharing_(context.Use<GpuSharing>()),
      process_use_(context.Use<GpuUse>()) {
  const auto make_forwarder = [this](bool is_known) {
    return [this, is_known](uint32_t device, int64_t from_ns, int64_t to_ns,
                            WorkKinds running) {
      // The intervals of a shared GPU are published by EndProcess instead.
      if (sharing_.Find(device) != nullptr) return;
      Publish(device, {from_ns, to_ns, running, is_known});
    };
  };
  process_use_.Subscribe(make_forwarder(true));
  process_use_.SubscribeToUnknown(make_forwarder(false));
}

void PhysicalGpuUse::Publish(uint32_t device, const Interval& interval) const {
  for (const GpuUse::OnInterval& subscriber :
       interval.is_known ? subscribers_ : unknown_subscribers_) {
    subscriber(device, interval.from_ns, interval.to_ns, interval.running);
  }
}

void PhysicalGpuUse::EndProcess(const reader::ProcessSummary& /*summary*/) {
  const int64_t to_trace_time = -context_.UnixTime(0);
  for (const auto& [device, use] : process_use_.devices()) {
    if (!sharing_.Reports(device)) continue;
    const SharedGpu* shared = sharing_.Find(device);
    if (shared == nullptr) {
      gpus_[device].times = use.times;
      continue;
    }
    Gpu& gpu = gpus_[device];
    gpu.processes = shared->processes;
    for (Interval interval : shared->intervals) {
      if (interval.is_known) {
        gpu.times.Add(interval.running, interval.to_ns - interval.from_ns);
      } else {
        gpu.times.unknown_ns += interval.to_ns - interval.from_ns;
      }
      interval.from_ns += to_trace_time;
      interval.to_ns += to_trace_time;
      Publish(device, interval);
    }
  }
}

}  // namespace gpuprof::analysis
