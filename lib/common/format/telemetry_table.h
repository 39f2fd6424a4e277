// Encodes the telemetry samples of one RecordChunk, as one Telemetry message of
// proto/trace.proto for each GPU and one for the host.
//
// Telemetry is periodic samples of metrics such as power and utilization. A
// RecordChunk builds one self-contained block of a trace, and owns this table.
#ifndef GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_TABLE_H_
#define GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_TABLE_H_

#include <cstddef>
#include <map>
#include <utility>

#include "common/format/telemetry.h"
#include "common/format/wire.h"

namespace gpuprof::format {

class TelemetryTable {
 public:
  // Sets a GPU's description, which is repeated in every chunk that has samples
  // of that GPU.
  void Describe(const PhysicalGpu& gpu) { gpus_[gpu.index] = gpu; }
  [[nodiscard]] const std::map<uint32_t, PhysicalGpu>& gpus() const {
    return gpus_;
  }
  // Returns the encoded size of the sample, in bytes.
  size_t Add(const Sample& sample);

  // Returns the encoded field GpuEvents.telemetry.
  [[nodiscard]] Message Encode() const;
  // Starts the next chunk. The descriptions are kept.
  void ClearSamples() { tracks_.clear(); }

 private:
  // The values of one metric, each with the row of its sample.
  struct Series {
    Delta row;
    Delta value;
    Columns<2> columns;
  };
  // The samples of one GPU, or of the host.
  struct Track {
    int64_t rows = 0;
    int64_t end_ns = 0;  // The end of the latest sample.
    Columns<2> times;
    // By metric and link.
    std::map<std::pair<Metric, uint32_t>, Series> series;
  };

  // Both are keyed by GPU index.
  std::map<uint32_t, PhysicalGpu> gpus_;
  std::map<uint32_t, Track> tracks_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_TABLE_H_
