// Turns telemetry samples of the GPUs and the host into counter tracks for the
// timeline, one for each device and metric in kMetricTracks. A NaN value ends a
// track where its samples stop.
#include "analysis/timeline/telemetry_tracks.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {
namespace {

using enum format::Metric;

struct MetricTrack {
  format::Metric metric;
  const char* label;
  double divisor = 1;  // Converts the metric to the unit in the label.
};

constexpr MetricTrack kMetricTracks[] = {
    {kUtilization, "in use (%)", 0.01},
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

// A track ends if its metric is absent for longer than this. Some metrics are
// sampled only once a second.
constexpr int64_t kMaxGapNs = 2'500'000'000;

}  // namespace

void TelemetryTracks::AddGpu(const format::PhysicalGpu& gpu) {
  DeviceState& device = devices_[gpu.index];
  device.is_selected = WantsPhysicalGpu(context_.selection().filter, gpu);
  // The rest of the timeline numbers GPUs as CUDA does, so the title gives the
  // CUDA ordinal too if it differs from the NVML index.
  device.title = absl::StrCat("GPU ", gpu.index);
  if (gpu.devices.size() == 1 && gpu.devices[0] != gpu.index) {
    device.title =
        absl::StrCat("GPU ", gpu.devices[0], " (NVML's ", gpu.index, ")");
  }
}

void TelemetryTracks::EmitValue(format::NameId name, int64_t time_ns,
                                double value, Emit emit) {
  Slice slice = {.track = {Track::kCounter, name.index()},
                 .kind = Slice::kCounter,
                 .name = name,
                 .start_ns = time_ns,
                 .detail = value};
  emit(slice);
}

void TelemetryTracks::Add(const format::Sample& sample, Emit emit) {
  DeviceState& device = devices_[sample.gpu_index];
  if (!device.is_selected) return;
  const int64_t now_ns = sample.span.end_ns();
  // In a log without timestamps no sample has a duration, so the time between
  // two samples is not a gap.
  const bool follows_gap =
      device.has_spans && device.end_ns < sample.span.start_ns;
  for (const auto& [metric, label, divisor] : kMetricTracks) {
    const std::optional<double> value = sample[metric];
    auto track = device.tracks.find(metric);
    if (track != device.tracks.end()) {
      const auto [name, last_ns] = track->second;
      // End the track if sampling paused, or if the metric is absent because
      // the driver lost the GPU or has not reported it for too long.
      if (follows_gap ||
          (!value && (sample[kLost] > 0 || now_ns - last_ns > kMaxGapNs))) {
        EmitValue(name, last_ns, NAN, emit);
        device.tracks.erase(track);
        track = device.tracks.end();
      }
    }
    if (!value) continue;
    const format::NameId name =
        track != device.tracks.end()
            ? track->second.first
            : context_.names().InternInDomain(
                  kTelemetryDomain, absl::StrCat(device.title, " ", label));
    device.tracks[metric] = {name, now_ns};
    // Round to six decimals, because the trace stores no finer resolution.
    EmitValue(name, now_ns, std::round(*value / divisor * 1e6) / 1e6, emit);
  }
  device.end_ns = now_ns;
  device.has_spans |= sample.span.duration_ns > 0;
}

void TelemetryTracks::Finish(Emit emit) {
  for (const auto& [index, device] : devices_) {
    for (const auto& [metric, track] : device.tracks) {
      EmitValue(track.first, track.second, NAN, emit);
    }
  }
}

}  // namespace gpuprof::analysis
