// Samples CUPTI's clock against the trace's clock, and adds the samples to the
// ClockMap that converts GPU timestamps. Also detects when CUPTI's clock does
// not count nanoseconds, as after torch.profiler has run.
#include "record/sources/cupti/cupti_clock.h"

#include "common/clock/ticks.h"

namespace gpuprof::cupti {

// Keeps the fastest of several readings, because the thread may be preempted
// during one.
std::optional<ClockMap::Sample> CuptiClock::Read(const SharedState& shared) {
  std::optional<ClockMap::Sample> best;
  for (int attempt = 0; attempt < 5 && !shared.is_shut_down; ++attempt) {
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

bool CuptiClock::Update(
    absl::FunctionRef<std::optional<ClockMap::Sample>()> read) {
  // In CUDA 13 the clock can change when CUDA is initialized, which must not
  // count as a step (a jump) of the clock. So no sample is taken before then.
  if (!shared_.cuda_is_ready) return false;
  std::optional<ClockMap::Sample> sample = read();
  // A step affects only one pair of readings, but a wrong rate affects every
  // pair. So a mismatch is checked again with fresh readings.
  constexpr int64_t kRateCheckNs = 100'000;
  bool rate_matches = sample && map_.HasSameRateAs(*sample);
  for (int check = 0; check < 2 && sample && !rate_matches; ++check) {
    common::SleepNs(kRateCheckNs);
    const std::optional<ClockMap::Sample> next = read();
    rate_matches = next && ClockMap::HaveSameRate(*sample, *next);
    sample = next;
  }
  if (!sample) return false;
  has_wrong_rate_ = !rate_matches;
  // SharedState::OnCudaReady took a sample, `initial_clock`, when CUDA became
  // ready. `is_first` means that this sample is unused and the map still empty.
  const bool is_first =
      shared_.has_initial_clock.exchange(false) && map_.empty();
  if (!rate_matches) return false;
  // The sample from CUDA's initialization is needed only if the clock has been
  // stepped since, to convert the timestamps before the step.
  if (is_first && !ClockMap::HaveSameRate(shared_.initial_clock, *sample)) {
    map_.Add(shared_.initial_clock);
  }
  return map_.Add(*sample);
}

}  // namespace gpuprof::cupti
