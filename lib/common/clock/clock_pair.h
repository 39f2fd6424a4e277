// Reads the trace's clock (CLOCK_MONOTONIC) and the wall clock at the same
// instant. The code that reads traces uses the pair to align the traces of
// different processes.
#ifndef GPUPROF_LIB_COMMON_CLOCK_CLOCK_PAIR_H_
#define GPUPROF_LIB_COMMON_CLOCK_CLOCK_PAIR_H_

#include <cstdint>
#include <ctime>

#include "common/clock/ticks.h"
#include "common/format/records.h"

namespace gpuprof::common {

// Reads the wall clock between two reads of the monotonic clock. The thread can
// be descheduled between them for milliseconds, so this retries until they are
// close together, and otherwise returns the best attempt. Tests replace `read`.
inline format::ClockPair ReadClockPair(int64_t (*read)(clockid_t) = NowNs) {
  constexpr int kMaxTries = 8;
  constexpr int64_t kGoodGapNs = 10'000;
  format::ClockPair best;
  int64_t min_gap_ns = INT64_MAX;
  for (int tries = 0; tries < kMaxTries && min_gap_ns > kGoodGapNs; ++tries) {
    const int64_t before_ns = read(CLOCK_MONOTONIC);
    const int64_t unix_ns = read(CLOCK_REALTIME);
    const int64_t gap_ns = read(CLOCK_MONOTONIC) - before_ns;
    if (gap_ns >= min_gap_ns) continue;
    min_gap_ns = gap_ns;
    best = {before_ns + gap_ns / 2, unix_ns};
  }
  return best;
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_CLOCK_CLOCK_PAIR_H_
