// Encodes the Telemetry of one chunk.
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
  // It stands in every chunk that has samples of it.
  void Describe(const PhysicalGpu& board) { boards_[board.index] = board; }
  // Returns the number of bytes that it took.
  size_t Add(const Sample& sample);

  [[nodiscard]] Message Encode() const;
  void ClearSamples() { tracks_.clear(); }

 private:
  struct Series {
    Delta row;
    Delta value;
    Columns<2> columns;
  };
  struct Track {
    int64_t rows = 0;
    int64_t end_ns = 0;
    Columns<2> times;
    std::map<std::pair<Metric, uint32_t>, Series> series;
  };

  std::map<uint32_t, PhysicalGpu> boards_;
  std::map<uint32_t, Track> tracks_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_TABLE_H_
