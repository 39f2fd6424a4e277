// Converts CUPTI timestamps (CLOCK_REALTIME) to the trace's clock
// (CLOCK_MONOTONIC). The offset between the two changes when the system time is
// set, so paired readings of the clocks are grouped into periods of constant
// offset, and each timestamp is converted with the offset of its period.
#include "record/sources/cupti/clock_map.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace gpuprof::cupti {
namespace {

// A smaller change of offset is gradual drift, not a step (a jump of the
// clock). Drift occurs under WSL, where CUPTI uses CLOCK_MONOTONIC_RAW.
constexpr int64_t kMinStepNs = 200'000;
// A time this far outside the recording is a sentinel or garbage.
constexpr int64_t kMaxDistanceNs = 60'000'000'000;
constexpr size_t kMaxPeriods = 256;

}  // namespace

bool ClockMap::HaveSameRate(const Sample& first, const Sample& second) {
  const auto cupti_ns = static_cast<int64_t>(second.cupti_ns - first.cupti_ns);
  const int64_t min_ns = second.before_ns - first.after_ns;
  const int64_t max_ns = second.after_ns - first.before_ns;
  return cupti_ns >= min_ns - max_ns / 100 && cupti_ns <= max_ns + max_ns / 100;
}

bool ClockMap::Add(const Sample& sample) {
  last_ = sample;
  // Assume that CUPTI read its clock midway between the two other readings.
  const int64_t error = (sample.after_ns - sample.before_ns) / 2 + 1;
  const int64_t offset =
      static_cast<int64_t>(sample.cupti_ns) - (sample.before_ns + error);
  if (periods_.empty()) {
    periods_.push_back({offset, error, sample.before_ns, sample.after_ns});
    return false;
  }
  Period& last = periods_.back();
  const int64_t last_seen_ns = std::exchange(last.to_ns, sample.after_ns);
  // `change` is the part of the offset's change that exceeds the two
  // measurement errors. If it is positive, the offset changed at some time
  // since the previous sample, so the old and the new period both cover that
  // interval.
  const int64_t change =
      std::abs(offset - last.offset_ns) - error - last.error_ns;
  if (change <= 0) return false;
  periods_.push_back({offset, error, last_seen_ns, sample.after_ns});
  if (periods_.size() > kMaxPeriods) {
    periods_[1].from_ns = periods_.front().from_ns;
    periods_.pop_front();
  }
  return change > kMinStepNs;
}

std::optional<int64_t> ClockMap::OffsetAt(uint64_t cupti_ns) const {
  if (cupti_ns == 0 || cupti_ns > INT64_MAX / 2) return std::nullopt;
  std::optional<int64_t> best;
  int64_t best_distance = kMaxDistanceNs;
  for (auto period = periods_.rbegin();
       period != periods_.rend() && best_distance > 0; ++period) {
    const int64_t time = static_cast<int64_t>(cupti_ns) - period->offset_ns;
    const int64_t distance =
        std::max(period->from_ns - time, time - period->to_ns);
    if (time > 0 && distance < best_distance) {
      best_distance = distance;
      best = period->offset_ns;
    }
  }
  return best;
}

std::optional<format::Span> ClockMap::Convert(uint64_t start,
                                              uint64_t end) const {
  // Fast path, for a record within the latest period.
  if (!periods_.empty() && start <= end && end <= INT64_MAX / 2) {
    const Period& last = periods_.back();
    const int64_t start_ns = static_cast<int64_t>(start) - last.offset_ns;
    const auto duration = static_cast<int64_t>(end - start);
    if (start != 0 && start_ns >= last.from_ns &&
        start_ns + duration <= last.to_ns) {
      return format::Span{start_ns, duration};
    }
  }
  const std::optional<int64_t> start_offset = OffsetAt(start);
  const std::optional<int64_t> end_offset = OffsetAt(end);
  if (!start_offset || !end_offset) return std::nullopt;
  auto duration = static_cast<int64_t>(end - start);
  const int64_t step = *end_offset - *start_offset;
  // If the clock was stepped while the work ran, the step is not part of its
  // duration.
  if (std::abs(step) > kMinStepNs) duration -= step;
  if (duration < 0) return std::nullopt;
  return format::Span{static_cast<int64_t>(start) - *start_offset, duration};
}

}  // namespace gpuprof::cupti
