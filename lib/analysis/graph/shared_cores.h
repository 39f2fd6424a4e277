// Finds ranks that have to wait for a CPU: because their affinity masks give
// them fewer CPUs than there are ranks, or because something else runs on those
// CPUs.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_SHARED_CORES_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_SHARED_CORES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/graph/job_graph.h"

namespace gpuprof::analysis {

// Processes of one host whose masks all lie within too small a set of CPUs. Or
// one process whose mask is large enough, but that waited for a CPU anyway.
struct SharedCores {
  [[nodiscard]] bool is_overbooked() const {
    return processes.size() > cpu_count;
  }

  std::vector<uint32_t> processes;  // Indices into JobGraph::processes().
  std::string cpus;                 // The CPU list, such as "0-3".
  uint64_t cpu_count = 0;
  // The mean share of their time for which they were runnable without a CPU.
  // Empty if Linux did not report that time.
  std::optional<double> waiting_share;
};

// Returns the groups of processes that compete for CPUs. Leaves out groups that
// are known to have seldom waited for a CPU. No process is in two groups. The
// overbooked groups come first.
std::vector<SharedCores> FindSharedCores(const JobGraph& graph);

// Returns the share of its time for which a process waited for a CPU, or 0.
double CpuWaitingShare(const format::Process& process);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_SHARED_CORES_H_
