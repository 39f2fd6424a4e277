#include "record/sources/cupti/cupti_clock.h"

#include "common/clock/ticks.h"

namespace gpuprof::cupti {

// The quickest of a few readings, since the thread may be preempted during one.
std::optional<ClockMap::Sample> CuptiClock::Read(const SharedState& shared) {
  std::optional<ClockMap::Sample> best;
  for (int attempt = 0; attempt < 5 && !shared.dead; ++attempt) {
    ClockMap::Sample sample = {.before_ns = common::NowNs()};
    if (shared.subscriber.Timestamp(&sample.cupti_ns) != CUPTI_SUCCESS) {
      continue;
    }
    sample.after_ns = common::NowNs();
    if (!best ||
        sample.after_ns - sample.before_ns < best->after_ns - best->before_ns) {
      best = sample;
    }
  }
  return best;
}

bool CuptiClock::Sample(
    absl::FunctionRef<std::optional<ClockMap::Sample>()> read) {
  // CUDA 13's clock can change when CUDA is initialised, which is no step.
  if (!shared_.cuda_is_ready) return false;
  std::optional<ClockMap::Sample> sample = read();
  // A step shows between two readings only, and a wrong rate between any two.
  constexpr int64_t kRateCheckNs = 100'000;
  bool agrees = sample && map_.Continues(*sample);
  for (int check = 0; check < 2 && sample && !agrees; ++check) {
    common::SleepNs(kRateCheckNs);
    const std::optional<ClockMap::Sample> next = read();
    agrees = next && ClockMap::RunAtOneRate(*sample, *next);
    sample = next;
  }
  if (!sample) return false;
  has_wrong_rate_ = !agrees;
  const bool is_first =
      shared_.has_clock_when_ready.exchange(false) && map_.empty();
  if (!agrees) return false;
  // That reading is needed only for the time before a step.
  if (is_first && !ClockMap::RunAtOneRate(shared_.clock_when_ready, *sample)) {
    map_.Add(shared_.clock_when_ready);
  }
  return map_.Add(*sample);
}

}  // namespace gpuprof::cupti
