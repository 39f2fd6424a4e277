// Converts the cycle-counter timestamps (ticks) in the per-thread event queues
// to the trace's CLOCK_MONOTONIC nanoseconds.
#ifndef GPUPROF_LIB_COMMON_CLOCK_TICK_MAP_H_
#define GPUPROF_LIB_COMMON_CLOCK_TICK_MAP_H_

#include <cstdint>
#include <deque>

namespace gpuprof::common {

// Whether the cycle counter has a constant rate and is synchronized across
// cores.
bool CycleCounterIsReliable();

// The same instant in ticks and in CLOCK_MONOTONIC nanoseconds.
struct TickPair {
  uint64_t ticks = 0;
  int64_t ns = 0;
};

// Reads both clocks. If `cycle_counter` is false, the ticks are nanoseconds
// too.
TickPair MeasureTickPair(bool cycle_counter);

// A piecewise linear map from ticks to nanoseconds. It interpolates between
// measured pairs, so it needs no calibration and follows the system's
// adjustments of the clock rate (NTP). The background thread that reads the
// queues adds a pair each time that it reads them, and converts a timestamp
// with Find(ticks).ToNs(ticks). Not thread-safe.
class TickMap {
 public:
  // The straight line between two neighbouring pairs.
  struct Segment {
    // For `ticks` before `first`, the subtraction wraps and the test fails.
    [[nodiscard]] bool Contains(uint64_t ticks) const {
      return ticks - first.ticks <= length;
    }
    [[nodiscard]] int64_t ToNs(uint64_t ticks) const {
      return first.ns + DurationNs(ticks - first.ticks);
    }
    // Converts a duration from ticks to nanoseconds.
    [[nodiscard]] int64_t DurationNs(uint64_t ticks) const {
      return static_cast<int64_t>(static_cast<__uint128_t>(ticks) * slope >>
                                  48);
    }

    // The same for at most kMaxShortTicks. It is faster, because it shifts no
    // 128-bit number.
    static constexpr uint64_t kMaxShortTicks = UINT64_MAX >> 16;
    [[nodiscard]] int64_t ShortDurationNs(uint64_t ticks) const {
      return static_cast<int64_t>(
          static_cast<__uint128_t>(ticks << 16) * slope >> 64);
    }

    TickPair first;
    uint64_t length = 0;  // In ticks.
    uint64_t slope = 0;   // Nanoseconds per tick * 2^48.
  };

  explicit TickMap(TickPair start) : start_(start), pairs_{start} {}

  // Appends a newly measured pair.
  void Add(TickPair pair);

  // Returns a segment that contains `ticks`. Outside the measured range, the
  // segment maps `ticks` to the time of the first or the newest pair.
  [[nodiscard]] Segment Find(uint64_t ticks) const;

  [[nodiscard]] int64_t newest_ns() const { return pairs_.back().ns; }

 private:
  // Kept for timestamps that are older than all of `pairs_`.
  TickPair start_;
  std::deque<TickPair> pairs_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_CLOCK_TICK_MAP_H_
