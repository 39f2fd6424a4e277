#include "analysis/communication/clock_fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "absl/algorithm/container.h"
#include "analysis/util/median.h"

namespace gpuprof::analysis {
namespace {

// NTP may turn each of two clocks by 500 ppm.
constexpr long double kMaxSlope = 1e-3L;
// Days, and yet leaves the corners exact to a fraction of a nanosecond.
constexpr long double kFarNs = 1e15L;
constexpr size_t kMaxEstimates = 128;
constexpr size_t kEstimatesForASlope = 8;

// Of value(i) for each i below `count`.
template <typename Value>
long double MedianOf(size_t count, Value value) {
  std::vector<long double> values;
  values.reserve(count);
  for (size_t i = 0; i < count; ++i) values.push_back(value(i));
  return Median(std::move(values));
}

}  // namespace

int64_t ClockLine::OffsetAt(int64_t time_ns) const {
  return offset_ns +
         std::llround(slope * static_cast<double>(time_ns - origin_ns));
}

const ClockLine& ClockModel::LineAt(int64_t time_ns) const {
  return *std::prev(std::partition_point(
      lines.begin() + 1, lines.end(),
      [time_ns](const ClockLine& line) { return line.from_ns <= time_ns; }));
}

ClockModel ClockModel::Then(const ClockModel& other) const {
  ClockModel both = {
      .lines = {},
      .bound_ns = bound_ns && other.bound_ns
                      ? std::optional(*bound_ns + *other.bound_ns)
                      : std::nullopt,
      .slope_bound = slope_bound + other.slope_bound,
      .slope = slope + other.slope,
      .largest_step_ns = largest_step_ns};
  for (size_t i = 0; i < lines.size(); ++i) {
    const ClockLine& own = lines[i];
    const int64_t until_ns =
        i + 1 < lines.size() ? lines[i + 1].from_ns : INT64_MAX;
    const ClockLine* theirs =
        i == 0 ? other.lines.data()
               : &other.LineAt(own.from_ns - own.OffsetAt(own.from_ns));
    for (int64_t from_ns = own.from_ns; from_ns < until_ns;) {
      both.lines.push_back(
          {from_ns, own.origin_ns,
           own.offset_ns + theirs->OffsetAt(own.origin_ns - own.offset_ns),
           own.slope + theirs->slope * (1 - own.slope)});
      if (theirs++ == &other.lines.back()) break;
      from_ns =
          std::max(from_ns, theirs->from_ns +
                                own.OffsetAt(theirs->from_ns + own.offset_ns));
    }
  }
  if (both.lines.empty()) both.lines.emplace_back();
  return both;
}

void ClockFit::Begin(const Limit& limit, int64_t from_ns) {
  first_ = limit;
  from_ns_ = from_ns;
  corners_ = {{-kFarNs, -kMaxSlope},
              {kFarNs, -kMaxSlope},
              {kFarNs, kMaxSlope},
              {-kFarNs, kMaxSlope}};
  last_upper_ = last_lower_ = std::nullopt;
  round_trip_ns_ = INT64_MAX;
  estimates_.clear();
  stride_ = 1;
  seen_ = 0;
  Clip(limit);
}

bool ClockFit::Clip(const Limit& limit) {
  const auto since = static_cast<long double>(limit.time_ns - first_.time_ns);
  const auto most =
      static_cast<long double>(limit.offset_ns - first_.offset_ns);
  const auto room = [&](const Corner& corner) {
    const long double below = most - corner.offset - corner.slope * since;
    return limit.at_most ? below : -below;
  };
  clipped_.clear();
  for (size_t i = 0; i < corners_.size(); ++i) {
    const Corner& from = corners_[i];
    const Corner& to = corners_[(i + 1) % corners_.size()];
    const long double here = room(from);
    const long double there = room(to);
    if (here >= 0) clipped_.push_back(from);
    if (here * there >= 0) continue;
    const long double part = here / (here - there);
    clipped_.push_back({from.offset + part * (to.offset - from.offset),
                        from.slope + part * (to.slope - from.slope)});
  }
  if (clipped_.empty()) return false;
  corners_.swap(clipped_);
  last_ns_ = limit.time_ns;
  (limit.at_most ? last_upper_ : last_lower_) = limit;
  if (last_upper_ && last_lower_) {
    round_trip_ns_ = std::min(round_trip_ns_, std::abs(last_upper_->offset_ns -
                                                       last_lower_->offset_ns));
  }
  return true;
}

void ClockFit::Add(int64_t time_ns, int64_t offset_ns, bool at_most) {
  const Limit limit = {time_ns, offset_ns, at_most};
  if (corners_.empty()) return Begin(limit, INT64_MIN);
  if (Clip(limit)) return;
  End();
  int64_t from_ns = time_ns;
  if (!at_most && last_lower_) {
    // This clock jumped ahead, so no time of its lies within the jump.
    const int64_t jump_ns = offset_ns - guess_.OffsetAt(time_ns);
    from_ns = last_lower_->time_ns + std::max<int64_t>(jump_ns, 1);
    if (last_upper_ && last_upper_->offset_ns < offset_ns) {
      from_ns = std::max(from_ns, last_upper_->time_ns + 1);
    }
  }
  Begin(limit, std::max(std::min(from_ns, time_ns), from_ns_));
}

void ClockFit::AddEstimate(int64_t time_ns, int64_t offset_ns,
                           int64_t within_ns) {
  const auto better = [](const Estimate& a, const Estimate& b) {
    return a.within_ns <= b.within_ns ? a : b;
  };
  const Estimate estimate = {time_ns, offset_ns, within_ns};
  if (seen_++ % stride_ != 0) {
    estimates_.back() = better(estimates_.back(), estimate);
    return;
  }
  if (estimates_.size() == kMaxEstimates) {
    for (size_t i = 0; i < kMaxEstimates / 2; ++i) {
      estimates_[i] = better(estimates_[2 * i], estimates_[2 * i + 1]);
    }
    estimates_.resize(kMaxEstimates / 2);
    stride_ *= 2;
  }
  estimates_.push_back(estimate);
}

std::pair<long double, long double> ClockFit::OffsetsAt(
    long double slope) const {
  std::pair range(2 * kFarNs, -2 * kFarNs);
  for (size_t i = 0; i < corners_.size(); ++i) {
    const Corner& from = corners_[i];
    const Corner& to = corners_[(i + 1) % corners_.size()];
    if ((from.slope - slope) * (to.slope - slope) > 0) continue;
    const long double part =
        from.slope == to.slope ? 0
                               : (slope - from.slope) / (to.slope - from.slope);
    const long double offset = from.offset + part * (to.offset - from.offset);
    range = {std::min(range.first, offset), std::max(range.second, offset)};
  }
  return range;
}

// Without an offset it takes the middle.
ClockFit::Corner ClockFit::Nearest(long double slope,
                                   std::optional<long double> offset) const {
  const auto [least, most] = SlopeRange();
  slope = std::clamp(slope, least, most);
  const auto [low, high] = OffsetsAt(slope);
  return {offset ? std::max(low, std::min(*offset, high)) : (low + high) / 2,
          slope};
}

std::pair<long double, long double> ClockFit::SlopeRange() const {
  const auto [least, most] = absl::c_minmax_element(
      corners_,
      [](const Corner& a, const Corner& b) { return a.slope < b.slope; });
  return {least->slope, most->slope};
}

ClockFit::Corner ClockFit::Choose() const {
  if (!last_upper_ || !last_lower_) {
    return Nearest(guess_.slope,
                   guess_.OffsetAt(first_.time_ns) - first_.offset_ns);
  }
  const auto [least, most] = SlopeRange();
  const Corner middle = Nearest((least + most) / 2, std::nullopt);
  const size_t count = estimates_.size();
  if (count == 0) return middle;
  const auto rest = [this](size_t i, long double slope) {
    return static_cast<long double>(estimates_[i].offset_ns -
                                    first_.offset_ns) -
           slope *
               static_cast<long double>(estimates_[i].time_ns - first_.time_ns);
  };
  if (MedianOf(count, [&](size_t i) {
        return std::abs(rest(i, middle.slope) - middle.offset) -
               estimates_[i].within_ns;
      }) <= 0) {
    return middle;
  }
  long double slope = least < 0 && most > 0 ? 0 : middle.slope;
  if (count >= kEstimatesForASlope) {
    slope = std::clamp(
        MedianOf(count / 2,
                 [&](size_t i) {
                   const size_t later = i + count / 2;
                   return (rest(later, 0) - rest(i, 0)) /
                          std::max<int64_t>(
                              estimates_[later].time_ns - estimates_[i].time_ns,
                              1);
                 }),
        least, most);
  }
  return Nearest(slope,
                 MedianOf(count, [&](size_t i) { return rest(i, slope); }));
}

void ClockFit::End() {
  const bool bounded = last_upper_ && last_lower_;
  const auto [offset, slope] = Choose();
  const int64_t expected_ns = guess_.OffsetAt(first_.time_ns);
  guess_ = {from_ns_, first_.time_ns, first_.offset_ns + std::llround(offset),
            static_cast<double>(slope)};
  const int64_t step_ns = std::abs(guess_.offset_ns - expected_ns);
  if (!course_.lines.empty()) {
    course_.largest_step_ns = std::max(course_.largest_step_ns, step_ns);
  }
  course_.lines.push_back(guess_);
  if (!bounded) {
    if (course_.bound_ns) *course_.bound_ns += step_ns;
    return;
  }
  // A rate that changes narrows the polygon, and not the error.
  auto error = static_cast<long double>(round_trip_ns_) / 2;
  const int64_t length_ns = last_ns_ - first_.time_ns;
  for (const Corner& corner : corners_) {
    const long double at_first = corner.offset - offset;
    error = std::max({error, std::abs(at_first),
                      std::abs(at_first + (corner.slope - slope) * length_ns)});
  }
  course_.bound_ns =
      std::max<int64_t>(course_.bound_ns.value_or(0), std::llround(error) + 1);
  if (length_ns <= longest_ns_) return;
  longest_ns_ = length_ns;
  course_.slope = guess_.slope;
  const auto [least, most] = SlopeRange();
  course_.slope_bound =
      static_cast<double>(std::max(most - slope, slope - least));
}

ClockModel ClockFit::Finish() && {
  if (corners_.empty()) {
    course_.lines.push_back(guess_);
  } else {
    End();
  }
  return std::move(course_);
}

}  // namespace gpuprof::analysis
