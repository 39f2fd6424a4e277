// Computes the increase between successive readings of a monotonic counter,
// such as bytes sent or energy used. It detects resets and 32-bit wraparound.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_COUNTER_DELTA_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_COUNTER_DELTA_H_

#include <cstdint>
#include <optional>
#include <utility>

namespace gpuprof::telemetry {

// Keep one for each counter, and call Read with every new reading.
class CounterDelta {
 public:
  struct Increase {
    [[nodiscard]] double per_second() const {
      return amount * 1e9 / static_cast<double>(ns);
    }

    double amount = 0;  // In the counter's unit.
    int64_t ns = 0;     // The time between the two readings.
  };

  // Takes a reading, which is nullopt if the counter could not be read, and
  // returns the increase since the previous one. Returns nullopt if either
  // reading is missing, or if the rate exceeds `max_per_second`, which
  // indicates a reset.
  std::optional<Increase> Read(std::optional<uint64_t> count, int64_t now_ns,
                               double max_per_second) {
    const std::optional<uint64_t> previous = std::exchange(count_, count);
    const int64_t ns = now_ns - std::exchange(read_ns_, now_ns);
    // A missing reading compares as less than any number.
    is_64_bit_ |= count > UINT32_MAX;
    if (!count || !previous || ns <= 0) return std::nullopt;
    uint64_t increase = *count - *previous;
    if (!is_64_bit_ && may_wrap_) increase &= UINT32_MAX;
    // NVIDIA's driver updates its counters only periodically, so a short
    // interval can include some of the increase of the time before it. The
    // first test below allows for that with kLagSeconds. The second test
    // rejects an interval in which a 32-bit counter could have advanced by 2^32
    // or more.
    constexpr double kLagSeconds = 0.2;
    const double seconds = static_cast<double>(ns) / 1e9;
    if (static_cast<double>(increase) >
            max_per_second * (seconds + kLagSeconds) ||
        (may_wrap_ && !is_64_bit_ && max_per_second * seconds > UINT32_MAX)) {
      return std::nullopt;
    }
    return Increase{static_cast<double>(increase), ns};
  }

  // For a counter that may be only 32 bits wide. Until a larger value proves
  // otherwise, Read returns nullopt for any interval long enough for the
  // counter to have wrapped undetected.
  static CounterDelta MayWrapAt32Bits() {
    CounterDelta delta;
    delta.may_wrap_ = true;
    return delta;
  }

 private:
  std::optional<uint64_t> count_;
  int64_t read_ns_ = 0;
  bool may_wrap_ = false;
  bool is_64_bit_ = false;  // A reading has exceeded 32 bits.
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_COUNTER_DELTA_H_
