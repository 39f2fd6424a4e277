// The efficiencies of the POP centre of excellence, and TALP's for GPUs.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_POP_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_POP_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "analysis/communication/job_times.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

struct MpiEfficiency {
  // Nothing if no process used MPI.
  static std::optional<MpiEfficiency> Of(absl::Span<const ProcessTimes> job);

  [[nodiscard]] double parallel() const {
    return mean_useful_ns / static_cast<double>(elapsed_ns);
  }
  [[nodiscard]] double communication() const {
    return static_cast<double>(most_useful_ns) /
           static_cast<double>(elapsed_ns);
  }
  [[nodiscard]] double load_balance() const {
    return most_useful_ns == 0
               ? 1
               : mean_useful_ns / static_cast<double>(most_useful_ns);
  }

  uint64_t ranks = 0;
  int64_t elapsed_ns = 0;
  WideInt all_mpi_ns = 0;
  int64_t most_useful_ns = 0;
  double mean_useful_ns = 0;
  std::optional<uint32_t> busiest_rank;
  uint64_t ranks_of_job = 0;  // At least `ranks`.
  // The traces cover different times, so each stands for the longest.
  bool scaled = false;
};

struct HybridEfficiency {
  // Nothing if no process used OpenMP.
  static std::optional<HybridEfficiency> Of(absl::Span<const ProcessTimes> job);

  uint64_t threads = 0;
  int64_t elapsed_ns = 0;
  double parallel = 0;
  double of_openmp = 0;
};

struct GpuEfficiency {
  // Nothing if no GPU computed.
  static std::optional<GpuEfficiency> Of(absl::Span<const ProcessTimes> job);

  uint64_t gpus = 0;
  int64_t elapsed_ns = 0;
  double parallel = 0;
  double load_balance = 0;
  double communication = 0;
  double orchestration = 0;
  std::optional<double> offload;  // Nothing without calls on record.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_POP_H_
