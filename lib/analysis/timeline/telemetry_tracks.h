// Converts telemetry, the periodic samples of the GPUs' and the host's state,
// for the timeline. Each device and metric gets a track, a lane that plots the
// value over time. Each value becomes a Slice of kind kCounter on it.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_TELEMETRY_TRACKS_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_TELEMETRY_TRACKS_H_

#include <map>
#include <utility>

#include "absl/functional/function_ref.h"
#include "analysis/framework/process_context.h"
#include "analysis/timeline/slice.h"
#include "common/format/telemetry.h"

namespace gpuprof::analysis {

// The domain (name category) of these tracks' names. It sets them apart from
// the counters, or named values, that the program itself records.
inline constexpr char kTelemetryDomain[] = "telemetry";

// Slicer owns one for each process, and passes it that process's GPUs and
// samples. Where a track's samples stop, it gets a NaN value, so that viewers
// show a gap.
class TelemetryTracks {
 public:
  using Emit = absl::FunctionRef<void(Slice&)>;

  explicit TelemetryTracks(const ProcessContext& context) : context_(context) {}

  // Call it before adding the GPU's samples.
  void AddGpu(const format::PhysicalGpu& gpu);
  void Add(const format::Sample& sample, Emit emit);
  // Ends every open track with a NaN.
  void Finish(Emit emit);

 private:
  // A physical GPU or the host.
  struct DeviceState {
    bool is_selected = true;
    std::string title = "Host";
    int64_t end_ns = 0;      // The end of the latest sample.
    bool has_spans = false;  // Some sample had a duration.
    // The name of each open track, and the time of its latest value.
    std::map<format::Metric, std::pair<format::NameId, int64_t>> tracks;
  };

  static void EmitValue(format::NameId name, int64_t time_ns, double value,
                        Emit emit);

  const ProcessContext& context_;
  std::map<uint32_t, DeviceState> devices_;  // By NVML index, for the GPUs.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_TELEMETRY_TRACKS_H_
