// Reads the trace's clock and the wall clock at one instant. Processes are
// aligned by that pair.
#ifndef GPUPROF_LIB_COMMON_CLOCK_CLOCK_PAIR_H_
#define GPUPROF_LIB_COMMON_CLOCK_CLOCK_PAIR_H_

#include <cstdint>
#include <ctime>

#include "common/clock/ticks.h"
#include "common/format/records.h"

namespace gpuprof::common {

// The thread can lose its core between two readings, for milliseconds. So it
// tries again until they lie close together, and else takes the closest.
inline format::ClockPair ReadClockPair(int64_t (*read)(clockid_t) = NowNs) {
  constexpr int kMaxTries = 8;
  constexpr int64_t kCloseNs = 10'000;
  format::ClockPair best;
  int64_t least_ns = INT64_MAX;
  for (int tries = 0; tries < kMaxTries && least_ns > kCloseNs; ++tries) {
    const int64_t before_ns = read(CLOCK_MONOTONIC);
    const int64_t unix_ns = read(CLOCK_REALTIME);
    const int64_t apart_ns = read(CLOCK_MONOTONIC) - before_ns;
    if (apart_ns >= least_ns) continue;
    least_ns = apart_ns;
    best = {before_ns + apart_ns / 2, unix_ns};
  }
  return best;
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_CLOCK_CLOCK_PAIR_H_
