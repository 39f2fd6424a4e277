// Encodes telemetry samples (periodic readings such as a GPU's power) as
// Telemetry messages, with each metric as a delta-encoded column of scaled
// integers. The literal numbers are field numbers in proto/trace.proto.
#include "common/format/telemetry_table.h"

#include <algorithm>
#include <cmath>

namespace gpuprof::format {
namespace {

Message EncodeGpu(const PhysicalGpu& gpu) {
  Message out;
  out.Bytes(1, gpu.uuid)
      .Bytes(2, gpu.name)
      .Bytes(3, gpu.bus_id)
      .Bytes(4, gpu.driver);
  Columns<1> devices;
  for (const uint32_t device : gpu.devices) devices.AddRow(device);
  Columns<2> neighbours;
  for (const auto& [index, distance] : gpu.neighbours) {
    neighbours.AddRow(index, distance);
  }
  out = neighbours.Encode(6, devices.Encode(5, std::move(out)));
  for (const Link& link : gpu.links) {
    out.PresentBytes(8, Message()
                            .Number(1, link.kind)
                            .Number(2, link.number)
                            .Flag(3, link.up)
                            .Bytes(4, link.peer)
                            .Number(5, link.peak_bytes_per_s)
                            .Number(6, link.generation)
                            .Number(7, link.width)
                            .Number(8, link.max_generation)
                            .Number(9, link.max_width)
                            .bytes());
  }
  return out;
}

}  // namespace

size_t TelemetryTable::Add(const Sample& sample) {
  // Values are clamped so that the delta between two of them cannot overflow.
  constexpr double kMaxValue = 0x1p61;
  Track& track = tracks_[sample.gpu_index];
  // A sample's start is stored relative to the end of the previous sample.
  size_t bytes = track.times.AddRow(ZigZag(sample.span.start_ns - track.end_ns),
                                    sample.span.duration_ns);
  track.end_ns = sample.span.end_ns();
  for (const auto& [metric, link, number] : sample.values) {
    Series& series = track.series[{metric, link}];
    const double scaled =
        std::clamp(number * InfoOf(metric).scale(), -kMaxValue, kMaxValue);
    bytes += series.columns.AddRow(series.row.Next(track.rows),
                                   series.value.Next(std::llround(scaled)));
  }
  ++track.rows;
  return bytes;
}

Message TelemetryTable::Encode() const {
  Message all;
  for (const auto& [index, track] : tracks_) {
    Message out = track.times.Encode(3, Message().Number(1, index));
    if (const auto gpu = gpus_.find(index); gpu != gpus_.end()) {
      out.PresentBytes(2, EncodeGpu(gpu->second).bytes());
    }
    for (const auto& [key, series] : track.series) {
      Message head;
      head.Number(1, static_cast<uint64_t>(key.first));
      if (key.second != kNoId) head.PresentNumber(2, key.second);
      out.PresentBytes(5, series.columns.Encode(3, std::move(head)).bytes());
    }
    all.PresentBytes(15, out.bytes());
  }
  return all;
}

}  // namespace gpuprof::format
