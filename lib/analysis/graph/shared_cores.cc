// Finds ranks that compete for CPUs. On each host, it looks for an affinity
// mask that contains the masks of more processes than it has CPUs. It also
// reports any other process that spent much of its time runnable without a CPU.
#include "analysis/graph/shared_cores.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

constexpr size_t kMaxCpus = 8192;  // The most CPUs that Linux supports.
// The minimum share of time spent waiting for a CPU that is reported:
// kMinWaitingShare for processes that have too few CPUs, and kMinDisturbedShare
// for a process whose mask is large enough.
constexpr double kMinWaitingShare = 0.1;
constexpr double kMinDisturbedShare = 0.2;

// The processes of one host that have the same affinity mask.
struct MaskGroup {
  std::bitset<kMaxCpus> mask;
  std::string cpus;
  std::vector<uint32_t> processes;
};

std::bitset<kMaxCpus> ParseMask(const std::string& cpus) {
  std::bitset<kMaxCpus> mask;
  const auto list = format::RankList::Parse(cpus);
  for (uint64_t i = 0; list && i < std::min(list->size(), kMaxCpus); ++i) {
    if ((*list)[i] < kMaxCpus) mask.set((*list)[i]);
  }
  return mask;
}

// Returns nullopt if none of the processes measured its wait for a CPU.
std::optional<double> MeanWaitingShare(const JobGraph& graph,
                                       const std::vector<uint32_t>& processes) {
  std::optional<double> mean;
  for (const uint32_t index : processes) {
    const format::Process& process = graph.processes()[index].process;
    if (!process.cpu_binding || process.cpu_binding->measured_ns <= 0) continue;
    mean = mean.value_or(0) +
           CpuWaitingShare(process) / static_cast<double>(processes.size());
  }
  return mean;
}

// Appends the results for one host to `found`. Small masks are checked first,
// so that two ranks on one core are reported as sharing that core, and not as
// part of an oversubscribed socket.
void AddHost(const JobGraph& graph, std::vector<MaskGroup> groups,
             std::vector<SharedCores>& found) {
  std::ranges::stable_sort(
      groups, {}, [](const MaskGroup& group) { return group.mask.count(); });
  for (const MaskGroup& outer : groups) {
    SharedCores shared = {.cpus = outer.cpus, .cpu_count = outer.mask.count()};
    const auto is_inside = [&](const MaskGroup& group) {
      return (group.mask & outer.mask) == group.mask;
    };
    for (const MaskGroup& group : groups) {
      if (!is_inside(group)) continue;
      absl::c_copy(group.processes, std::back_inserter(shared.processes));
    }
    if (shared.cpu_count == 0 || shared.processes.size() <= shared.cpu_count) {
      continue;
    }
    for (MaskGroup& group : groups) {
      if (is_inside(group)) group.processes.clear();
    }
    shared.waiting_share = MeanWaitingShare(graph, shared.processes);
    absl::c_sort(shared.processes);
    if (shared.waiting_share.value_or(1) >= kMinWaitingShare) {
      found.push_back(std::move(shared));
    }
  }
  for (const MaskGroup& group : groups) {
    for (const uint32_t index : group.processes) {
      const double share = CpuWaitingShare(graph.processes()[index].process);
      if (share < kMinDisturbedShare) continue;
      found.push_back({{index}, group.cpus, group.mask.count(), share});
    }
  }
}

}  // namespace

double CpuWaitingShare(const format::Process& process) {
  const auto& binding = process.cpu_binding;
  if (!binding || binding->measured_ns <= 0) return 0;
  return std::clamp(static_cast<double>(binding->waited_ns) /
                        static_cast<double>(binding->measured_ns),
                    0.0, 1.0);
}

std::vector<SharedCores> FindSharedCores(const JobGraph& graph) {
  // The processes by host and mask.
  std::map<std::string, std::map<std::string, std::vector<uint32_t>>> hosts;
  for (uint32_t index = 0; index < graph.processes().size(); ++index) {
    const format::Process& process = graph.processes()[index].process;
    // A rank that wrote several traces counts once.
    if (!process.cpu_binding ||
        (index > 0 && graph.RankOf(index) == graph.RankOf(index - 1))) {
      continue;
    }
    hosts[process.host][process.cpu_binding->cpus].push_back(index);
  }
  std::vector<SharedCores> found;
  for (const auto& [host, masks] : hosts) {
    std::vector<MaskGroup> groups;
    for (const auto& [cpus, processes] : masks) {
      groups.push_back({ParseMask(cpus), cpus, processes});
    }
    AddHost(graph, std::move(groups), found);
  }
  absl::c_stable_partition(found, std::mem_fn(&SharedCores::is_overbooked));
  return found;
}

}  // namespace gpuprof::analysis
