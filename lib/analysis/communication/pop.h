// The efficiency metrics of POP (Performance Optimisation and Productivity),
// and their extension to GPUs by the TALP tool. Each is between 0 and 1.
//
// Each Of() takes JobTimes::processes(), the times of all processes of a job.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_POP_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_POP_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "analysis/communication/job_times.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// A rank's useful time U is its time outside MPI. With T the elapsed time:
//   parallel      = mean(U) / T = load_balance x communication
//   load_balance  = mean(U) / max(U)
//   communication = max(U) / T
struct MpiEfficiency {
  // Returns nullopt if no process used MPI.
  static std::optional<MpiEfficiency> Of(absl::Span<const ProcessTimes> job);

  [[nodiscard]] double parallel() const {
    return mean_useful_ns / static_cast<double>(elapsed_ns);
  }
  [[nodiscard]] double communication() const {
    return static_cast<double>(max_useful_ns) / static_cast<double>(elapsed_ns);
  }
  [[nodiscard]] double load_balance() const {
    return max_useful_ns == 0
               ? 1
               : mean_useful_ns / static_cast<double>(max_useful_ns);
  }

  uint64_t ranks = 0;      // How many ranks these figures cover.
  int64_t elapsed_ns = 0;  // The maximum over the ranks.
  WideInt total_mpi_ns = 0;
  int64_t max_useful_ns = 0;
  double mean_useful_ns = 0;
  std::optional<uint32_t> busiest_rank;  // The rank with max(U).
  uint64_t world_size = 0;               // At least `ranks`.
  // Some traces lack part of the run, so the ranks' times are not comparable.
  // Each rank's U is then scaled by T / its elapsed time.
  bool scaled = false;
};

// The efficiency of a program that uses OpenMP, with or without MPI.
struct HybridEfficiency {
  // Returns nullopt if no process used OpenMP.
  static std::optional<HybridEfficiency> Of(absl::Span<const ProcessTimes> job);

  uint64_t threads = 0;  // The sum over all processes.
  int64_t elapsed_ns = 0;
  double parallel = 0;         // Mean useful time per thread / elapsed time.
  double openmp_parallel = 0;  // `parallel` / MPI's parallel efficiency.
};

// With K a GPU's compute time, B its busy time and T the elapsed time:
//   parallel      = mean(K) / T, which is the product of the next three
//   load_balance  = mean(K) / max(K)
//   communication = max(K) / max(B)
//   orchestration = max(B) / T
struct GpuEfficiency {
  // Returns nullopt if no GPU computed, or if too much GPU work may be missing.
  static std::optional<GpuEfficiency> Of(absl::Span<const ProcessTimes> job);

  uint64_t gpus = 0;
  int64_t elapsed_ns = 0;
  double parallel = 0;
  double load_balance = 0;
  double communication = 0;
  double orchestration = 0;
  // 1 - host time in GPU API calls / host time outside MPI. Empty if no such
  // calls were recorded.
  std::optional<double> offload;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_POP_H_
