// Turns the readings of a count that only grows into what it has grown by.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_COUNTER_DELTA_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_COUNTER_DELTA_H_

#include <cstdint>
#include <optional>
#include <utility>

namespace gpuprof::telemetry {

class CounterDelta {
 public:
  struct Growth {
    [[nodiscard]] double per_second() const {
      return amount * 1e9 / static_cast<double>(ns);
    }

    double amount = 0;
    int64_t ns = 0;
  };

  // Nothing for the first reading, after a missing one, and where the count
  // seems to have grown by more than `most_per_second`, as a reset makes it.
  std::optional<Growth> Read(std::optional<uint64_t> count, int64_t now_ns,
                             double most_per_second) {
    const std::optional<uint64_t> before = std::exchange(count_, count);
    const int64_t ns = now_ns - std::exchange(read_ns_, now_ns);
    wide_ |= count > UINT32_MAX;
    if (!count || !before || ns <= 0) return std::nullopt;
    uint64_t grown = *count - *before;
    if (!wide_ && may_be_narrow_) grown &= UINT32_MAX;
    // The driver moves a count in steps, and so a short time may get too much.
    constexpr double kLagSeconds = 0.2;
    const double seconds = static_cast<double>(ns) / 1e9;
    if (static_cast<double>(grown) >
            most_per_second * (seconds + kLagSeconds) ||
        (may_be_narrow_ && !wide_ && most_per_second * seconds > UINT32_MAX)) {
      return std::nullopt;
    }
    return Growth{static_cast<double>(grown), ns};
  }

  // For one that may wrap at 32 bits. It says nothing of a time in which it
  // could have gone round unseen.
  static CounterDelta Narrow() {
    CounterDelta odometer;
    odometer.may_be_narrow_ = true;
    return odometer;
  }

 private:
  std::optional<uint64_t> count_;
  int64_t read_ns_ = 0;
  bool may_be_narrow_ = false;
  bool wide_ = false;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_COUNTER_DELTA_H_
