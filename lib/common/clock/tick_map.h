// Turns the queues' cycle-counter stamps into the trace's nanoseconds.
#ifndef GPUPROF_LIB_COMMON_CLOCK_TICK_MAP_H_
#define GPUPROF_LIB_COMMON_CLOCK_TICK_MAP_H_

#include <cstdint>
#include <deque>

namespace gpuprof::common {

// Whether the counter runs at one rate, and agrees between cores.
bool CycleCounterIsTrustworthy();

// One instant on both clocks.
struct TickPair {
  uint64_t ticks = 0;
  int64_t ns = 0;
};

// With `cycle_counter` false, ticks are nanoseconds already.
TickPair MeasureTickPair(bool cycle_counter);

// Interpolates between measured pairs, so it needs no calibration and follows
// the system's corrections of the clock's rate.
class TickMap {
 public:
  // The straight line between two neighbouring pairs.
  struct Segment {
    [[nodiscard]] bool Contains(uint64_t ticks) const {
      return ticks - first.ticks <= length;
    }
    [[nodiscard]] int64_t ToNs(uint64_t ticks) const {
      return first.ns + NsOf(ticks - first.ticks);
    }
    // The length of so many ticks.
    [[nodiscard]] int64_t NsOf(uint64_t ticks) const {
      return static_cast<int64_t>(static_cast<__uint128_t>(ticks) * slope >>
                                  48);
    }

    TickPair first;
    uint64_t length = 0;
    uint64_t slope = 0;  // Nanoseconds a tick, times 2^48.
  };

  explicit TickMap(TickPair start) : start_(start), pairs_{start} {}

  void Add(TickPair pair);

  // Returns a segment that contains `ticks`.
  [[nodiscard]] Segment Find(uint64_t ticks) const;

  [[nodiscard]] int64_t newest_ns() const { return pairs_.back().ns; }

 private:
  TickPair start_;
  std::deque<TickPair> pairs_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_CLOCK_TICK_MAP_H_
