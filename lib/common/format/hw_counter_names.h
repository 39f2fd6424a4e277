// The names of the GPU hardware counters that reports understand, spelled as
// CUPTI and Nsight Compute spell these metrics.
#ifndef GPUPROF_LIB_COMMON_FORMAT_HW_COUNTER_NAMES_H_
#define GPUPROF_LIB_COMMON_FORMAT_HW_COUNTER_NAMES_H_

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace gpuprof::format {

// Whether `name` has the form of a metric name, "unit__counter".
inline bool IsMetric(absl::string_view name) {
  return absl::StrContains(name, "__");
}

namespace metric {

// Metrics of one kernel launch.
inline constexpr char kDuration[] = "gpu__time_duration.sum";
inline constexpr char kCompute[] =
    "sm__throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr char kMemory[] =
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr char kOccupancy[] =
    "sm__warps_active.avg.pct_of_peak_sustained_active";
// Only Nsight Compute reports this metric.
inline constexpr char kWaves[] = "launch__waves_per_multiprocessor";

inline constexpr char kDramBytes[] = "dram__bytes.sum";
inline constexpr char kDramRead[] = "dram__bytes_read.sum";
inline constexpr char kDramWritten[] = "dram__bytes_write.sum";
inline constexpr char kDramRate[] = "dram__bytes.sum.per_second";
inline constexpr char kDramPerCycle[] = "dram__bytes.sum.peak_sustained";
inline constexpr char kDramClock[] = "dram__cycles_elapsed.avg.per_second";
inline constexpr char kSmClock[] = "sm__cycles_elapsed.avg.per_second";

// Metrics that are sampled for the whole GPU.
inline constexpr char kSmActive[] =
    "sm__cycles_active.avg.pct_of_peak_sustained_elapsed";
inline constexpr char kTensorActive[] =
    "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed";
inline constexpr char kDramReadPercent[] =
    "dram__read_throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr char kDramWritePercent[] =
    "dram__write_throughput.avg.pct_of_peak_sustained_elapsed";

// A floating-point type whose instructions are counted.
struct Precision {
  absl::string_view name;
  absl::string_view letter;  // The prefix of its instructions, as in hadd.
  int lanes;                 // How many values one instruction operates on.
};
inline constexpr Precision kPrecisions[] = {
    {"fp16", "h", 2}, {"fp32", "f", 1}, {"fp64", "d", 1}};

// A floating-point instruction.
struct Operation {
  absl::string_view name;
  int flops;  // Floating-point operations per lane.
  // False for the instructions that operate on a pair of values, which exist
  // from Blackwell on.
  bool on_all_gpus;
};
inline constexpr Operation kOperations[] = {
    {"add", 1, true},   {"mul", 1, true},   {"fma", 2, true},
    {"add2", 2, false}, {"mul2", 2, false}, {"fma2", 4, false}};

// Returns the metric that counts executed thread instructions of one kind.
inline std::string InstructionCount(const Precision& precision,
                                    const Operation& operation) {
  return absl::StrCat("smsp__sass_thread_inst_executed_op_", precision.letter,
                      operation.name, "_pred_on.sum");
}
// Returns the metric for the peak number of FMA instructions per cycle.
inline std::string FmasPerCycle(const Precision& precision) {
  return absl::StrCat("sm__sass_thread_inst_executed_op_", precision.letter,
                      "fma_pred_on.sum.peak_sustained");
}

// The L2 cache units. Which of them counts the traffic that leaves the GPU
// depends on the chip.
inline constexpr absl::string_view kCaches[] = {"syslts", "lts"};
inline constexpr int kSectorBytes = 32;
// Returns the metric that counts the sectors that `cache` transferred.
// `aperture` is "sysmem" or "peer", and `operation` is "read" or "write".
inline std::string Sectors(absl::string_view cache, absl::string_view aperture,
                           absl::string_view operation) {
  return absl::StrCat(cache, "__t_sectors_aperture_", aperture, "_op_",
                      operation, ".sum");
}

}  // namespace metric
}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_HW_COUNTER_NAMES_H_
