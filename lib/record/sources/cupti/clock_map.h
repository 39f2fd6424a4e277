// Converts CUPTI timestamps to the trace's clock, CLOCK_MONOTONIC.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CLOCK_MAP_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CLOCK_MAP_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "common/format/records.h"

namespace gpuprof::cupti {

// CUPTI uses CLOCK_REALTIME, which runs at the same rate as the trace's clock
// but can be stepped: set forward or back in one jump, as by NTP. So the two
// differ by an offset that seldom changes, and durations convert exactly. This
// class keeps the history of that offset. CuptiClock owns the map and adds the
// samples.
class ClockMap {
 public:
  // One reading of CUPTI's clock, taken between two readings of the trace's.
  struct Sample {
    int64_t before_ns = 0;
    uint64_t cupti_ns = 0;
    int64_t after_ns = 0;
  };

  // Whether both clocks advanced equally between the samples, within 1%.
  static bool HaveSameRate(const Sample& first, const Sample& second);

  // HaveSameRate for the last added sample and this one. False if none was
  // added.
  [[nodiscard]] bool HasSameRateAs(const Sample& sample) const {
    return last_ && HaveSameRate(*last_, sample);
  }
  [[nodiscard]] bool empty() const { return periods_.empty(); }
  // Returns whether CUPTI's clock was stepped since the last sample.
  bool Add(const Sample& sample);

  // Converts a pair of CUPTI timestamps. Returns nullopt if they are zero,
  // reversed or far outside the recording.
  [[nodiscard]] std::optional<format::Span> Convert(uint64_t start,
                                                    uint64_t end) const;

 private:
  // A time range in which the offset was constant.
  struct Period {
    int64_t offset_ns;  // CUPTI time - trace time.
    int64_t error_ns;   // The uncertainty of the offset.
    // The range of trace times in which the offset may have applied.
    int64_t from_ns;
    int64_t to_ns;
  };

  // Returns the offset of the newest period that contains the timestamp, or
  // else of the nearest period. Returns nullopt for an invalid timestamp.
  [[nodiscard]] std::optional<int64_t> OffsetAt(uint64_t cupti_ns) const;

  std::deque<Period> periods_;
  std::optional<Sample> last_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CLOCK_MAP_H_
