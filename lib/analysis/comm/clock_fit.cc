#include "analysis/comm/clock_fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {
namespace {

// NTP may turn each of two clocks by 500 ppm.
constexpr long double kMostSlope = 1e-3L;
// Days, and yet leaves the corners exact to a fraction of a nanosecond.
constexpr long double kFarNs = 1e15L;

}  // namespace

int64_t ClockLine::OffsetAt(int64_t time_ns) const {
  return offset_ns + std::llround(slope * static_cast<double>(time_ns - origin_ns));
}

const ClockLine& ClockCourse::LineAt(int64_t time_ns) const {
  return *std::prev(std::partition_point(
      lines.begin() + 1, lines.end(),
      [time_ns](const ClockLine& line) { return line.from_ns <= time_ns; }));
}

ClockCourse ClockCourse::Then(const ClockCourse& other) const {
  ClockCourse both = {.lines = {},
                      .bound_ns = bound_ns && other.bound_ns
                                      ? std::optional(*bound_ns + *other.bound_ns)
                                      : std::nullopt,
                      .slope_bound = slope_bound + other.slope_bound,
                      .slope = slope + other.slope,
                      .largest_step_ns = largest_step_ns};
  for (size_t i = 0; i < lines.size(); ++i) {
    const ClockLine& own = lines[i];
    const int64_t until_ns = i + 1 < lines.size() ? lines[i + 1].from_ns : INT64_MAX;
    const ClockLine* theirs = i == 0 ? other.lines.data()
                                     : &other.LineAt(own.from_ns - own.OffsetAt(own.from_ns));
    for (int64_t from_ns = own.from_ns; from_ns < until_ns;) {
      both.lines.push_back(
          {from_ns, own.origin_ns,
           own.offset_ns + theirs->OffsetAt(own.origin_ns - own.offset_ns),
           own.slope + theirs->slope * (1 - own.slope)});
      if (theirs++ == &other.lines.back()) break;
      from_ns = std::max(from_ns, theirs->from_ns + own.OffsetAt(theirs->from_ns + own.offset_ns));
    }
  }
  if (both.lines.empty()) both.lines.emplace_back();
  return both;
}

void ClockFit::Begin(const Limit& limit, int64_t from_ns) {
  first_ = limit;
  from_ns_ = from_ns;
  corners_ = {{-kFarNs, -kMostSlope}, {kFarNs, -kMostSlope}, {kFarNs, kMostSlope}, {-kFarNs, kMostSlope}};
  last_upper_ = last_lower_ = std::nullopt;
  round_trip_ns_ = INT64_MAX;
  Clip(limit);
}

bool ClockFit::Clip(const Limit& limit) {
  const auto since = static_cast<long double>(limit.time_ns - first_.time_ns);
  const auto most = static_cast<long double>(limit.offset_ns - first_.offset_ns);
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
    round_trip_ns_ = std::min(round_trip_ns_, std::abs(last_upper_->offset_ns - last_lower_->offset_ns));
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

std::pair<long double, long double> ClockFit::OffsetsAt(long double slope) const {
  std::pair range(2 * kFarNs, -2 * kFarNs);
  for (size_t i = 0; i < corners_.size(); ++i) {
    const Corner& from = corners_[i];
    const Corner& to = corners_[(i + 1) % corners_.size()];
    if ((from.slope - slope) * (to.slope - slope) > 0) continue;
    const long double part = from.slope == to.slope ? 0 : (slope - from.slope) / (to.slope - from.slope);
    const long double offset = from.offset + part * (to.offset - from.offset);
    range = {std::min(range.first, offset), std::max(range.second, offset)};
  }
  return range;
}

void ClockFit::End() {
  const auto [least, most] = absl::c_minmax_element(
      corners_, [](const Corner& a, const Corner& b) { return a.slope < b.slope; });
  const bool bounded = last_upper_ && last_lower_;
  const long double slope =
      bounded ? (least->slope + most->slope) / 2
              : std::clamp<long double>(guess_.slope, least->slope, most->slope);
  const auto [low, high] = OffsetsAt(slope);
  const int64_t expected_ns = guess_.OffsetAt(first_.time_ns);
  const long double offset =
      bounded ? (low + high) / 2
              : std::max(low, std::min<long double>(expected_ns - first_.offset_ns, high));
  guess_ = {from_ns_, first_.time_ns, first_.offset_ns + std::llround(offset),
            static_cast<double>(slope)};
  const int64_t step_ns = std::abs(guess_.offset_ns - expected_ns);
  if (!course_.lines.empty()) course_.largest_step_ns = std::max(course_.largest_step_ns, step_ns);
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
    error = std::max({error, std::abs(at_first), std::abs(at_first + (corner.slope - slope) * length_ns)});
  }
  course_.bound_ns = std::max<int64_t>(course_.bound_ns.value_or(0), std::llround(error) + 1);
  if (length_ns <= longest_ns_) return;
  longest_ns_ = length_ns;
  course_.slope = guess_.slope;
  course_.slope_bound = static_cast<double>(most->slope - slope);
}

ClockCourse ClockFit::Finish() && {
  if (corners_.empty()) {
    course_.lines.push_back(guess_);
  } else {
    End();
  }
  return std::move(course_);
}

}  // namespace gpuprof::analysis
