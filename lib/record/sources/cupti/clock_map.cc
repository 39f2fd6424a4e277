#include "record/sources/cupti/clock_map.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace gpuprof::cupti {
namespace {

// Less than this is drift, as under WSL, where CUPTI uses the raw clock.
constexpr int64_t kStepNs = 200'000;
// A time this far outside the recording is a sentinel or garbage.
constexpr int64_t kImpossibleNs = 60'000'000'000;
constexpr size_t kPeriodsKept = 256;

}  // namespace

bool ClockMap::RunAtOneRate(const Sample& first, const Sample& second) {
  const auto cupti_ns = static_cast<int64_t>(second.cupti_ns - first.cupti_ns);
  const int64_t least_ns = second.before_ns - first.after_ns;
  const int64_t most_ns = second.after_ns - first.before_ns;
  return cupti_ns >= least_ns - most_ns / 100 &&
         cupti_ns <= most_ns + most_ns / 100;
}

bool ClockMap::Add(const Sample& sample) {
  last_ = sample;
  const int64_t error = (sample.after_ns - sample.before_ns) / 2 + 1;
  const int64_t offset =
      static_cast<int64_t>(sample.cupti_ns) - (sample.before_ns + error);
  if (periods_.empty()) {
    periods_.push_back({offset, error, sample.before_ns, sample.after_ns});
    return false;
  }
  Period& last = periods_.back();
  const int64_t last_seen_ns = std::exchange(last.to_ns, sample.after_ns);
  const int64_t change =
      std::abs(offset - last.offset_ns) - error - last.error_ns;
  if (change <= 0) return false;
  periods_.push_back({offset, error, last_seen_ns, sample.after_ns});
  if (periods_.size() > kPeriodsKept) {
    periods_[1].from_ns = periods_.front().from_ns;
    periods_.pop_front();
  }
  return change > kStepNs;
}

std::optional<int64_t> ClockMap::OffsetAt(uint64_t cupti_ns) const {
  if (cupti_ns == 0 || cupti_ns > INT64_MAX / 2) return std::nullopt;
  std::optional<int64_t> best;
  int64_t best_distance = kImpossibleNs;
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
  // The short way, for a record within the latest period.
  if (!periods_.empty() && start <= end && end <= INT64_MAX / 2) {
    const Period& last = periods_.back();
    const int64_t start_ns = static_cast<int64_t>(start) - last.offset_ns;
    const auto duration = static_cast<int64_t>(end - start);
    if (start != 0 && start_ns >= last.from_ns &&
        start_ns + duration <= last.to_ns) {
      return format::Span{start_ns, duration};
    }
  }
  const std::optional<int64_t> at_start = OffsetAt(start);
  const std::optional<int64_t> at_end = OffsetAt(end);
  if (!at_start || !at_end) return std::nullopt;
  auto duration = static_cast<int64_t>(end - start);
  if (std::abs(*at_end - *at_start) > kStepNs) duration -= *at_end - *at_start;
  if (duration < 0) return std::nullopt;
  return format::Span{static_cast<int64_t>(start) - *at_start, duration};
}

}  // namespace gpuprof::cupti
