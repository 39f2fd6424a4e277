#include "analysis/trackers/shared_gpus.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/framework/analysis_pass.h"

namespace gpuprof::analysis {
namespace {

using GpuStretch = SharedGpu::Interval;

// The same in every reading of a job.
std::string IdOf(const ProcessContext& context) {
  const format::Process& process = context.process();
  return absl::StrCat(process.rank.value_or(0), " ", process.pid, " ",
                      context.UnixTime(process.start_ns));
}

std::string UuidOf(const ProcessContext& context, uint32_t device) {
  const format::Device* found = context.DeviceOf(device);
  return found == nullptr ? "" : found->uuid;
}

// Stretches that may overlap, as stretches that do not. A time that none of
// them covers, such as that between two processes, is left out.
std::vector<GpuStretch> Combine(const std::vector<GpuStretch>& all) {
  constexpr size_t kUnknown = reader::GpuWork::kKinds;
  constexpr size_t kCovered = kUnknown + 1;
  struct Edge {
    int64_t time_ns;
    Running bits;
    int step;
  };
  std::vector<Edge> edges;
  edges.reserve(2 * all.size());
  for (const GpuStretch& one : all) {
    const Running bits =
        one.running | (one.is_known ? 0 : 1U << kUnknown) | 1U << kCovered;
    edges.push_back({one.from_ns, bits, 1});
    edges.push_back({one.to_ns, bits, -1});
  }
  absl::c_sort(edges, [](const Edge& a, const Edge& b) {
    return a.time_ns < b.time_ns;
  });
  std::vector<GpuStretch> combined;
  std::array<int, kCovered + 1> counts = {};
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    Running running = 0;
    for (size_t bit = 0; bit < counts.size(); ++bit) {
      if ((edges[i].bits >> bit & 1) != 0) counts[bit] += edges[i].step;
      if (bit < kUnknown && counts[bit] > 0) running |= 1U << bit;
    }
    if (counts[kCovered] > 0 && edges[i + 1].time_ns > edges[i].time_ns) {
      combined.push_back({edges[i].time_ns, edges[i + 1].time_ns, running,
                          running != 0 || counts[kUnknown] == 0});
    }
  }
  return combined;
}

// Collects each process's stretches on the GPUs that have these UUIDs.
class Collector final : public Analyzer {
 public:
  struct Gpu {
    std::vector<GpuStretch> stretches;
    std::set<std::pair<int64_t, std::string>> processes;  // Start and id.
  };

  Collector(ProcessContext& context, const std::set<std::string>& uuids)
      : Analyzer(context), uuids_(uuids), use_(context.Use<GpuUse>()) {
    const auto noting = [this](bool is_known) {
      return [this, is_known](uint32_t device, int64_t from_ns, int64_t to_ns,
                              Running running) {
        by_device_[device].push_back(
            {UnixTime(from_ns), UnixTime(to_ns), running, is_known});
      };
    };
    use_.Subscribe(noting(true));
    use_.SubscribeToUnknown(noting(false));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [device, use] : use_.devices()) {
      const std::string uuid = UuidOf(context(), device);
      if (!uuids_.contains(uuid)) continue;
      gpus_[uuid].stretches = std::move(by_device_[device]);
      gpus_[uuid].processes = {{UnixTime(process().start_ns), IdOf(context())}};
    }
    by_device_.clear();
  }

  void Merge(Collector& later) {
    for (auto& [uuid, gpu] : later.gpus_) {
      absl::c_copy(gpu.stretches, std::back_inserter(gpus_[uuid].stretches));
      gpus_[uuid].processes.merge(gpu.processes);
    }
  }

  [[nodiscard]] const std::map<std::string, Gpu>& gpus() const { return gpus_; }

 private:
  const std::set<std::string>& uuids_;
  GpuUse& use_;
  std::map<uint32_t, std::vector<GpuStretch>> by_device_;
  std::map<std::string, Gpu> gpus_;
};

}  // namespace

int64_t SharedGpu::BusyUntil(int64_t unix_ns) const {
  auto next = absl::c_partition_point(
      stretches, [=](const GpuStretch& one) { return one.from_ns < unix_ns; });
  while (next != stretches.begin()) {
    if (--next; next->running != 0 || !next->is_known) return next->to_ns;
  }
  return INT64_MIN;
}

absl::StatusOr<SharedGpus> SharedGpus::Read(
    const reader::JobRequest& request, const Filter& filter,
    const std::set<std::string>& uuids) {
  AnalysisPass pass(request, filter);
  const auto collector = pass.Add<Collector>(std::cref(uuids));
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  SharedGpus shared;
  for (const auto& [uuid, gpu] : collector->gpus()) {
    // Two files of one process, or one file twice, share nothing.
    if (gpu.processes.size() < 2) continue;
    shared.by_uuid[uuid] = {Combine(gpu.stretches), gpu.processes.size(),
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
  return shared == nullptr || shared->reporter == IdOf(context_);
}

void GpuSharing::OnGpuWork(const reader::GpuWork& work) {
  const auto [entry, added] = devices_.try_emplace(work.place.device);
  if (!added) return;
  const std::string uuid = UuidOf(context_, work.place.device);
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
      own_(context.Use<GpuUse>()) {
  const auto passing_on = [this](bool is_known) {
    return [this, is_known](uint32_t device, int64_t from_ns, int64_t to_ns,
                            Running running) {
      if (sharing_.Find(device) != nullptr) return;
      Publish(device, {from_ns, to_ns, running, is_known});
    };
  };
  own_.Subscribe(passing_on(true));
  own_.SubscribeToUnknown(passing_on(false));
}

void PhysicalGpuUse::Publish(uint32_t device, const GpuStretch& stretch) const {
  for (const GpuUse::OnStretch& subscriber :
       stretch.is_known ? subscribers_ : unknown_subscribers_) {
    subscriber(device, stretch.from_ns, stretch.to_ns, stretch.running);
  }
}

void PhysicalGpuUse::EndProcess(const reader::ProcessSummary& /*summary*/) {
  const int64_t to_trace_time = -context_.UnixTime(0);
  for (const auto& [device, own] : own_.devices()) {
    if (!sharing_.Reports(device)) continue;
    const SharedGpu* shared = sharing_.Find(device);
    if (shared == nullptr) {
      gpus_[device].times = own.times;
      continue;
    }
    Gpu& gpu = gpus_[device];
    gpu.processes = shared->processes;
    for (GpuStretch stretch : shared->stretches) {
      if (stretch.is_known) {
        gpu.times.Add(stretch.running, stretch.to_ns - stretch.from_ns);
      } else {
        gpu.times.unknown_ns += stretch.to_ns - stretch.from_ns;
      }
      stretch.from_ns += to_trace_time;
      stretch.to_ns += to_trace_time;
      Publish(device, stretch);
    }
  }
}

}  // namespace gpuprof::analysis
