// Computes the parallel efficiency metrics of POP (Performance Optimisation and
// Productivity) for MPI, OpenMP and GPUs, from the times of each process. pop.h
// gives the formulas.
#include "analysis/communication/pop.h"

#include <algorithm>
#include <vector>

namespace gpuprof::analysis {
namespace {

// Returns min(part / whole, 1), or 1 if `whole` is not positive.
double Fraction(auto part, auto whole) {
  return whole > 0
             ? std::min(static_cast<double>(part) / static_cast<double>(whole),
                        1.0)
             : 1;
}

}  // namespace

std::optional<MpiEfficiency> MpiEfficiency::Of(
    absl::Span<const ProcessTimes> job) {
  MpiEfficiency result;
  for (const ProcessTimes& process : job) {
    if (!process.mpi_ns) continue;
    result.elapsed_ns = std::max(result.elapsed_ns, process.elapsed_ns);
    result.world_size =
        std::max<uint64_t>(result.world_size, process.world_size.value_or(0));
    result.scaled |= process.has_gaps;
  }
  for (const ProcessTimes& process : job) {
    if (!process.mpi_ns) continue;
    int64_t useful_ns = process.elapsed_ns - *process.mpi_ns;
    if (result.scaled) {
      useful_ns = static_cast<int64_t>(__int128_t{useful_ns} *
                                       result.elapsed_ns / process.elapsed_ns);
    }
    if (result.ranks++ == 0 || useful_ns > result.max_useful_ns) {
      result.max_useful_ns = useful_ns;
      result.busiest_rank = process.rank;
    }
    result.total_mpi_ns += *process.mpi_ns;
    result.mean_useful_ns += static_cast<double>(useful_ns);
  }
  result.world_size = std::max(result.world_size, result.ranks);
  if (result.ranks == 0) return std::nullopt;
  result.mean_useful_ns /= static_cast<double>(result.ranks);
  return result;
}

std::optional<HybridEfficiency> HybridEfficiency::Of(
    absl::Span<const ProcessTimes> job) {
  const bool with_mpi = MpiEfficiency::Of(job).has_value();
  // A rank that recorded only sums lacks the times per thread, and is left out.
  // In an MPI job, a rank without OpenMP counts as one thread.
  std::vector<ProcessTimes> included;
  absl::c_copy_if(
      job, std::back_inserter(included), [&](const ProcessTimes& process) {
        return !process.totals_only &&
               (with_mpi ? process.mpi_ns.has_value() : process.threads != 0);
      });
  const auto uses_openmp = [](const ProcessTimes& p) { return p.threads != 0; };
  if (absl::c_none_of(included, uses_openmp)) return std::nullopt;
  HybridEfficiency result;
  double useful_ns = 0;
  // As in MpiEfficiency: if some traces lack part of the run, extrapolate each
  // process's useful time to the longest elapsed time.
  bool scaled = false;
  for (const ProcessTimes& process : included) {
    result.threads += std::max(process.threads, 1U);
    result.elapsed_ns = std::max(result.elapsed_ns, process.elapsed_ns);
    scaled |= process.has_gaps;
  }
  for (const ProcessTimes& process : included) {
    useful_ns +=
        static_cast<double>(process.useful_ns) *
        (scaled ? 1 / Fraction(process.elapsed_ns, result.elapsed_ns) : 1);
  }
  result.parallel = Fraction(useful_ns / static_cast<double>(result.threads),
                             result.elapsed_ns);
  // The ratio would exceed 1 if other threads work while one thread is in MPI.
  // Fraction() caps it.
  const std::optional<MpiEfficiency> mpi = MpiEfficiency::Of(included);
  result.openmp_parallel = Fraction(result.parallel, mpi ? mpi->parallel() : 1);
  return result;
}

std::optional<GpuEfficiency> GpuEfficiency::Of(
    absl::Span<const ProcessTimes> job) {
  GpuEfficiency result;
  double compute_ns = 0;
  int64_t max_compute_ns = 0;
  int64_t max_busy_ns = 0;
  double host_ns = 0;
  double in_calls_ns = 0;
  for (const ProcessTimes& process : job) {
    if (!process.uses_gpus) continue;
    if (process.lacks_gpu_time) return std::nullopt;
    host_ns +=
        static_cast<double>(process.elapsed_ns - process.mpi_ns.value_or(0));
    in_calls_ns += static_cast<double>(process.gpu_calls_ns);
    for (const auto& [id, gpu] : process.gpus) {
      ++result.gpus;
      result.elapsed_ns =
          std::max({result.elapsed_ns, process.elapsed_ns, gpu.span_ns});
      compute_ns += static_cast<double>(gpu.compute_ns);
      max_compute_ns = std::max(max_compute_ns, gpu.compute_ns);
      max_busy_ns = std::max(max_busy_ns, gpu.busy_ns);
    }
  }
  if (max_compute_ns <= 0) return std::nullopt;
  compute_ns /= static_cast<double>(result.gpus);
  result.parallel = Fraction(compute_ns, result.elapsed_ns);
  result.load_balance = Fraction(compute_ns, max_compute_ns);
  result.communication = Fraction(max_compute_ns, max_busy_ns);
  result.orchestration = Fraction(max_busy_ns, result.elapsed_ns);
  if (in_calls_ns > 0) result.offload = 1 - Fraction(in_calls_ns, host_ns);
  return result;
}

}  // namespace gpuprof::analysis
