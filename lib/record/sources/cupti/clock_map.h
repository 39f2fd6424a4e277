// Puts CUPTI's times on the trace's clock.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CLOCK_MAP_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CLOCK_MAP_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "common/format/records.h"

namespace gpuprof::cupti {

// CUPTI counts in CLOCK_REALTIME, which runs at the rate of the trace's clock
// but can be stepped. So the two differ by an offset that seldom changes, and
// durations carry over to the nanosecond.
class ClockMap {
 public:
  // CUPTI's clock read `cupti_ns` between the two other times.
  struct Sample {
    int64_t before_ns = 0;
    uint64_t cupti_ns = 0;
    int64_t after_ns = 0;
  };

  // Whether the two clocks advanced alike between the samples, within 1%.
  static bool RunAtOneRate(const Sample& first, const Sample& second);

  // Whether the sample shows no more than drift since the last one.
  [[nodiscard]] bool Continues(const Sample& sample) const {
    return last_ && RunAtOneRate(*last_, sample);
  }
  [[nodiscard]] bool empty() const { return periods_.empty(); }
  // Returns whether CUPTI's clock was stepped since the last sample.
  bool Add(const Sample& sample);

  // Returns nothing for zero, reversed and impossible times.
  [[nodiscard]] std::optional<format::Span> Convert(uint64_t start,
                                                    uint64_t end) const;

 private:
  struct Period {
    int64_t offset_ns;
    int64_t error_ns;
    // The trace times at which the offset may have held.
    int64_t from_ns;
    int64_t to_ns;
  };

  [[nodiscard]] std::optional<int64_t> OffsetAt(uint64_t cupti_ns) const;

  std::deque<Period> periods_;
  std::optional<Sample> last_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CLOCK_MAP_H_
