#include "analysis/timeline/telemetry_tracks.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {
namespace {

using enum format::Metric;

struct Shown {
  format::Metric metric;
  const char* label;
  double parts = 1;  // Of the metric's unit, in that of the label.
};

constexpr Shown kShown[] = {{kUtilization, "in use (%)", 0.01},
                            {kSmActive, "SMs active (%)", 0.01},
                            {kTensorActive, "tensor cores (%)", 0.01},
                            {kDramActive, "DRAM (%)", 0.01},
                            {kMemoryUsed, "memory (GiB)", 0x1p30},
                            {kPower, "power (W)"},
                            {kTemperature, "temperature (C)"},
                            {kSmClock, "clock (MHz)"},
                            {kThrottled, "throttled"},
                            {kPcieSent, "PCIe out (GB/s)", 1e9},
                            {kPcieReceived, "PCIe in (GB/s)", 1e9},
                            {kNvlinkSent, "NVLink out (GB/s)", 1e9},
                            {kNvlinkReceived, "NVLink in (GB/s)", 1e9},
                            {kCpu, "CPU (%)", 0.01},
                            {kHostMemoryUsed, "memory (GiB)", 0x1p30},
                            {kDiskRead, "disk read (MB/s)", 1e6},
                            {kDiskWritten, "disk written (MB/s)", 1e6},
                            {kNetworkReceived, "network in (MB/s)", 1e6},
                            {kNetworkSent, "network out (MB/s)", 1e6}};

// Some are sampled only once a second.
constexpr int64_t kLongestPauseNs = 2'500'000'000;

}  // namespace

void TelemetryTracks::Describe(const format::PhysicalGpu& board) {
  GpuState& track = tracks_[board.index];
  track.wanted = WantsBoard(context_.selection().filter, board);
  // The timeline has CUDA's numbers.
  track.title = absl::StrCat("GPU ", board.index);
  if (board.devices.size() == 1 && board.devices[0] != board.index) {
    track.title =
        absl::StrCat("GPU ", board.devices[0], " (NVML's ", board.index, ")");
  }
}

void TelemetryTracks::Put(format::NameId name, int64_t time_ns, double value,
                          Emit emit) {
  Slice slice = {.lane = {Track::kCounter, name.index()},
                 .kind = Slice::kCounter,
                 .name = name,
                 .start_ns = time_ns,
                 .detail = value};
  emit(slice);
}

void TelemetryTracks::Add(const format::Sample& sample, Emit emit) {
  GpuState& track = tracks_[sample.board];
  if (!track.wanted) return;
  const int64_t now_ns = sample.span.end_ns();
  // In a log without times, no sample has a span.
  const bool resumes = track.spanned && track.end_ns < sample.span.start_ns;
  for (const auto& [metric, label, parts] : kShown) {
    const std::optional<double> value = sample[metric];
    auto lane = track.lanes.find(metric);
    if (lane != track.lanes.end()) {
      const auto [name, last_ns] = lane->second;
      if (resumes || (!value && (sample[kLost] > 0 ||
                                 now_ns - last_ns > kLongestPauseNs))) {
        Put(name, last_ns, NAN, emit);
        track.lanes.erase(lane);
        lane = track.lanes.end();
      }
    }
    if (!value) continue;
    const format::NameId name =
        lane != track.lanes.end()
            ? lane->second.first
            : context_.names().InternInDomain(
                  kTelemetryDomain, absl::StrCat(track.title, " ", label));
    track.lanes[metric] = {name, now_ns};
    // The file has no finer steps, and so no more digits are made up.
    Put(name, now_ns, std::round(*value / parts * 1e6) / 1e6, emit);
  }
  track.end_ns = now_ns;
  track.spanned |= sample.span.duration_ns > 0;
}

void TelemetryTracks::Finish(Emit emit) {
  for (const auto& [index, track] : tracks_) {
    for (const auto& [metric, lane] : track.lanes) {
      Put(lane.first, lane.second, NAN, emit);
    }
  }
}

}  // namespace gpuprof::analysis
