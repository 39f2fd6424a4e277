// The names and states of the sources of records, such as CUPTI. Every chunk
// lists the state of each source, so that a reader can say why some records are
// absent.
//
// A chunk is a compressed block of a trace file that can be decoded on its own.
#ifndef GPUPROF_LIB_COMMON_FORMAT_SOURCE_STATUS_H_
#define GPUPROF_LIB_COMMON_FORMAT_SOURCE_STATUS_H_

#include <string>
#include <string_view>

#include "common/format/fields.h"

namespace gpuprof::format {

inline constexpr char kCuptiSource[] = "cupti";
inline constexpr char kOpenClSource[] = "opencl";
inline constexpr char kUnifiedMemorySource[] = "unified-memory";
inline constexpr char kCpuSampleSource[] = "cpu-samples";
inline constexpr char kOsSource[] = "os";
inline constexpr char kMetricsSource[] = "metrics";
inline constexpr char kGpuSampleSource[] = "gpu-samples";
inline constexpr char kPcSampleSource[] = "pc-samples";
// These two show what the option gpu_detail left out. "cuda-calls" is off if
// gpu_detail is "kernels", and "cuda-details" is off for any value but "full".
inline constexpr char kCudaCallSource[] = "cuda-calls";
inline constexpr char kCudaDetailSource[] = "cuda-details";
inline constexpr char kPythonSource[] = "python";
// Not a source of records. Its state is kFailed once a write has failed.
inline constexpr char kDiskSource[] = "disk";
// Not a source of records either. Its state is kFailed if only some of a dead
// process's last events could be recovered.
inline constexpr char kJournalSource[] = "journal";

// What the reader and the reports need to know about a source, so that they do
// not have to test for it by name.
struct SourceDescriptor {
  std::string_view name;
  // What warnings call the source's records. The default is "NAME activity".
  std::string_view subject = {};
  bool records_gpu_work = false;
  // Whether the `overview` report and `gpuprof ctl status` use this source's
  // status to explain why GPU work is missing.
  bool reports_gpu_problems = false;
};

// A source that needs only the defaults does not have to be listed.
inline constexpr SourceDescriptor kSourceDescriptors[] = {
    {kCuptiSource, "GPU activity", true, true},
    {kOpenClSource, "", true},
    {kCpuSampleSource, "the CPU's profile"},
    {kMetricsSource, "the GPU's counter data"},
    {kGpuSampleSource, "the GPU's counter data"},
    {kPcSampleSource, "the GPU's counter data"},
    {kDiskSource, "the trace"},
    {kJournalSource, "the trace"}};

// Returns the descriptor of the source `name`, or a default descriptor.
constexpr SourceDescriptor DescribeSource(std::string_view name) {
  for (const SourceDescriptor& source : kSourceDescriptors) {
    if (source.name == name) return source;
  }
  return {name};
}

enum class SourceState {  // NOLINT(*-enum-initial-value)
  kUnknown,
  kRecording,
  kOff,          // Turned off by an option.
  kUnavailable,  // The source could not start.
  kFailed,       // The source started, and failed later.
  kLast = kFailed
};

struct SourceStatus {
  GPUPROF_FIELD(1, std::string, name);
  GPUPROF_FIELD(2, SourceState, state) = SourceState::kUnknown;
  GPUPROF_FIELD(3, std::string, detail);  // Explains the state.

  bool operator==(const SourceStatus&) const = default;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_SOURCE_STATUS_H_
