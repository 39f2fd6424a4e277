#include "analysis/communication/pop.h"

#include <algorithm>
#include <vector>

namespace gpuprof::analysis {
namespace {

double Share(auto part, auto whole) {
  return whole > 0
             ? std::min(static_cast<double>(part) / static_cast<double>(whole),
                        1.0)
             : 1;
}

}  // namespace

std::optional<MpiEfficiency> MpiEfficiency::Of(
    absl::Span<const ProcessTimes> job) {
  MpiEfficiency all;
  for (const ProcessTimes& process : job) {
    if (!process.mpi_ns) continue;
    all.elapsed_ns = std::max(all.elapsed_ns, process.elapsed_ns);
    all.ranks_of_job =
        std::max<uint64_t>(all.ranks_of_job, process.world_size.value_or(0));
    all.scaled |= process.lacks_time;
  }
  for (const ProcessTimes& process : job) {
    if (!process.mpi_ns) continue;
    int64_t useful_ns = process.elapsed_ns - *process.mpi_ns;
    if (all.scaled) {
      useful_ns = static_cast<int64_t>(__int128_t{useful_ns} * all.elapsed_ns /
                                       process.elapsed_ns);
    }
    if (all.ranks++ == 0 || useful_ns > all.most_useful_ns) {
      all.most_useful_ns = useful_ns;
      all.busiest_rank = process.rank;
    }
    all.all_mpi_ns += *process.mpi_ns;
    all.mean_useful_ns += static_cast<double>(useful_ns);
  }
  all.ranks_of_job = std::max(all.ranks_of_job, all.ranks);
  if (all.ranks == 0) return std::nullopt;
  all.mean_useful_ns /= static_cast<double>(all.ranks);
  return all;
}

std::optional<HybridEfficiency> HybridEfficiency::Of(
    absl::Span<const ProcessTimes> job) {
  const bool with_mpi = MpiEfficiency::Of(job).has_value();
  std::vector<ProcessTimes> known;
  absl::c_copy_if(
      job, std::back_inserter(known), [&](const ProcessTimes& process) {
        return !process.totals_only &&
               (with_mpi ? process.mpi_ns.has_value() : process.threads != 0);
      });
  if (absl::c_none_of(known, [](const ProcessTimes& process) {
        return process.threads != 0;
      })) {
    return std::nullopt;
  }
  HybridEfficiency all;
  double useful_ns = 0;
  bool scaled = false;
  for (const ProcessTimes& process : known) {
    all.threads += std::max(process.threads, 1U);
    all.elapsed_ns = std::max(all.elapsed_ns, process.elapsed_ns);
    scaled |= process.lacks_time;
  }
  for (const ProcessTimes& process : known) {
    useful_ns += static_cast<double>(process.useful_ns) *
                 (scaled ? 1 / Share(process.elapsed_ns, all.elapsed_ns) : 1);
  }
  all.parallel =
      Share(useful_ns / static_cast<double>(all.threads), all.elapsed_ns);
  // It is above 1 where other threads work while one is in MPI.
  const std::optional<MpiEfficiency> mpi = MpiEfficiency::Of(known);
  all.of_openmp = Share(all.parallel, mpi ? mpi->parallel() : 1);
  return all;
}

std::optional<GpuEfficiency> GpuEfficiency::Of(
    absl::Span<const ProcessTimes> job) {
  GpuEfficiency all;
  double compute_ns = 0;
  int64_t most_compute_ns = 0;
  int64_t most_busy_ns = 0;
  double host_ns = 0;
  double in_calls_ns = 0;
  for (const ProcessTimes& process : job) {
    if (!process.uses_gpus) continue;
    if (process.lacks_gpu_time) return std::nullopt;
    host_ns +=
        static_cast<double>(process.elapsed_ns - process.mpi_ns.value_or(0));
    in_calls_ns += static_cast<double>(process.gpu_calls_ns);
    for (const auto& [id, gpu] : process.gpus) {
      ++all.gpus;
      all.elapsed_ns =
          std::max({all.elapsed_ns, process.elapsed_ns, gpu.span_ns});
      compute_ns += static_cast<double>(gpu.compute_ns);
      most_compute_ns = std::max(most_compute_ns, gpu.compute_ns);
      most_busy_ns = std::max(most_busy_ns, gpu.busy_ns);
    }
  }
  if (most_compute_ns <= 0) return std::nullopt;
  compute_ns /= static_cast<double>(all.gpus);
  all.parallel = Share(compute_ns, all.elapsed_ns);
  all.load_balance = Share(compute_ns, most_compute_ns);
  all.communication = Share(most_compute_ns, most_busy_ns);
  all.orchestration = Share(most_busy_ns, all.elapsed_ns);
  if (in_calls_ns > 0) all.offload = 1 - Share(in_calls_ns, host_ns);
  return all;
}

}  // namespace gpuprof::analysis
