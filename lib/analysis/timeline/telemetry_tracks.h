// The telemetry that viewers get, as counters.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_TELEMETRY_TRACKS_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_TELEMETRY_TRACKS_H_

#include <map>
#include <utility>

#include "absl/functional/function_ref.h"
#include "analysis/framework/process_context.h"
#include "analysis/timeline/slice.h"
#include "common/format/telemetry.h"

namespace gpuprof::analysis {

inline constexpr char kTelemetryDomain[] = "telemetry";

// Where a lane's samples stop, it gets one value that is not a number.
class TelemetryTracks {
 public:
  using Emit = absl::FunctionRef<void(Slice&)>;

  explicit TelemetryTracks(const ProcessContext& context) : context_(context) {}

  void Describe(const format::PhysicalGpu& board);
  void Add(const format::Sample& sample, Emit emit);
  void Finish(Emit emit);

 private:
  struct GpuState {
    bool wanted = true;
    std::string title = "Host";
    int64_t end_ns = 0;
    bool spanned = false;
    // The times of the latest values of the lanes that go on.
    std::map<format::Metric, std::pair<format::NameId, int64_t>> lanes;
  };

  static void Put(format::NameId name, int64_t time_ns, double value,
                  Emit emit);

  const ProcessContext& context_;
  std::map<uint32_t, GpuState> tracks_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_TELEMETRY_TRACKS_H_
