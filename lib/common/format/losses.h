// The loss counters, the fields of Losses, each of which counts one kind of
// record that is missing from a trace. To add a loss counter, add its field to
// Losses in proto/trace.proto and a row to GPUPROF_LOSS_COUNTERS. The encoder,
// the decoder, the overview report and the warnings are all generated from that
// row.
#ifndef GPUPROF_LIB_COMMON_FORMAT_LOSSES_H_
#define GPUPROF_LIB_COMMON_FORMAT_LOSSES_H_

#include <cstdint>
#include <string_view>

#include "common/format/fields.h"

namespace gpuprof::format {

// The traces for which a given loss counter is meaningful. For any other trace
// its count is unknown, which is not the same as zero.
enum class LossKind {
  kRecording,     // Traces that gpuprof recorded.
  kGpuRecording,  // Traces that gpuprof recorded, if they include GPU work.
  kGpuReading,    // Any trace with GPU work, including other tools' traces.
};

// Each row is X(field number, member, LossKind, JSON column, terminal heading
// or "", what was lost, the consequence and the remedy). Users see the counters
// in the order of the rows.
// clang-format off
#define GPUPROF_LOSS_COUNTERS(X) \
  X(1, scopes, kRecording, "dropped_scopes", "Dropped", "dropped scopes", \
    "their time counts as their parents' self time; see GPUPROF_BUFFER and " \
    "GPUPROF_ON_FULL, or look for begins without ends") \
  X(2, counters, kRecording, "dropped_counters", "Lost counters", \
    "dropped counter samples", "see GPUPROF_BUFFER and GPUPROF_ON_FULL") \
  X(3, marks, kRecording, "dropped_marks", "Lost marks", \
    "dropped marks and steps", \
    "two steps count as one where the mark between them is lost; see " \
    "GPUPROF_BUFFER and GPUPROF_ON_FULL") \
  X(9, exchanges, kRecording, "dropped_exchanges", "Lost messages", \
    "dropped MPI and NCCL records", \
    "bytes, messages and waits are too low; see GPUPROF_BUFFER and " \
    "GPUPROF_ON_FULL") \
  X(10, stack_samples, kRecording, "dropped_stack_samples", "Lost stacks", \
    "dropped CPU samples", \
    "the counts are too low; see GPUPROF_SAMPLE_INTERVAL") \
  X(11, os_calls, kRecording, "dropped_os_calls", "Lost OS calls", \
    "dropped OS calls", "the counts are too low; see GPUPROF_OS_THRESHOLD") \
  X(4, gpu_records, kGpuRecording, "dropped_gpu_records", "GPU dropped", \
    "dropped GPU records", "GPU figures are too low; see GPUPROF_GPU_BUFFER") \
  X(5, invalid_gpu_records, kGpuReading, "invalid_gpu_records", "GPU invalid", \
    "GPU records without valid times", "they are left out") \
  X(12, launches_without_work, kGpuRecording, "launches_without_work", \
    "No kernel", "launches whose kernels have no record", \
    "GPU figures are too low; CUPTI may have lost their times, be too old " \
    "for this GPU, or deliver them to another profiler") \
  X(13, wrong_clock_records, kGpuRecording, "wrong_clock_records", \
    "Wrong clock", "GPU records from a clock at the wrong rate", \
    "they are left out") \
  X(6, gpu_buffers, kGpuRecording, "lost_gpu_buffers", "Lost buffers", \
    "unreadable CUPTI buffers", "GPU figures are too low") \
  X(7, names, kRecording, "lost_names", "", \
    "events that found the name table full", \
    "they are attributed to \"(too many names)\"") \
  X(14, arguments, kRecording, "lost_arguments", "", \
    "arguments that were over a limit", \
    "a text is cut to 512 bytes, and a batch of over 1,024 requests, a ninth " \
    "argument or a key of over 64 bytes is left out") \
  X(8, clock_steps, kGpuRecording, "clock_steps", "", \
    "jumps of the system clock", \
    "GPU work close to a jump may be attributed to the wrong scope")
// clang-format on

// The number of lost records of each kind, cumulative since the trace began.
struct Losses {
#define GPUPROF_X(number, member, ...) \
  GPUPROF_FIELD(number, uint64_t, member) = 0;
  GPUPROF_LOSS_COUNTERS(GPUPROF_X)
#undef GPUPROF_X

  bool operator==(const Losses&) const = default;
  Losses& operator+=(const Losses& other);
};

// One row of GPUPROF_LOSS_COUNTERS.
struct LossCounter {
  // Whether the counter counts records that were dropped because a buffer was
  // full. `gpuprof monitor` and `gpuprof ctl status` show only these counters.
  [[nodiscard]] constexpr bool is_drop() const {
    return std::string_view(column).starts_with("dropped_");
  }

  uint64_t Losses::*count;
  const char* name;  // The field's name in the schema.
  LossKind kind;
  const char* column;   // The column of the overview report in JSON and CSV.
  const char* heading;  // The column's heading in the terminal, or "".
  const char* what;     // For warnings: what was lost.
  const char* consequence;  // For warnings: the effect, and what to do.
};

inline constexpr LossCounter kLossCounters[] = {
#define GPUPROF_X(number, member, kind, ...) \
  {&Losses::member, #member, LossKind::kind, __VA_ARGS__},
    GPUPROF_LOSS_COUNTERS(GPUPROF_X)
#undef GPUPROF_X
};

inline Losses& Losses::operator+=(const Losses& other) {
  for (const LossCounter& counter : kLossCounters) {
    this->*counter.count += other.*counter.count;
  }
  return *this;
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_LOSSES_H_
