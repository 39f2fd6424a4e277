// Fits the offset and drift of one host's clock against another's. Each message
// bounds the offset from one side, which clips a convex polygon of feasible
// (offset, drift) pairs. The fit picks one point of that polygon, and starts a
// new line segment whenever the polygon would become empty. clock_fit.h
// explains the method.
#include "analysis/communication/clock_fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "analysis/util/median.h"

namespace gpuprof::analysis {
namespace {

// NTP may slew each of the two clocks by 500 ppm.
constexpr long double kMaxDrift = 1e-3L;
// Half the width of the initial polygon. It is over 11 days, yet small enough
// to keep the vertices exact to a fraction of a nanosecond.
constexpr long double kMaxOffsetNs = 1e15L;
// The most direct estimates of the offset that are kept for one line, and the
// fewest from which a drift is fitted.
constexpr size_t kMaxEstimates = 128;
constexpr size_t kMinEstimatesForDrift = 8;

// Returns the median of value(0), ..., value(count - 1).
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
         std::llround(drift * static_cast<double>(time_ns - origin_ns));
}

const ClockLine& ClockModel::LineAt(int64_t time_ns) const {
  return *std::prev(std::partition_point(
      lines.begin() + 1, lines.end(),
      [time_ns](const ClockLine& line) { return line.from_ns <= time_ns; }));
}

// With f this model's offset and g the parent's, the result is
//   f(t) + g(t - f(t))
// because g takes a time on the parent's clock.
ClockModel ClockModel::Compose(const ClockModel& parent) const {
  ClockModel result = {
      .lines = {},
      .bound_ns = bound_ns && parent.bound_ns
                      ? std::optional(*bound_ns + *parent.bound_ns)
                      : std::nullopt,
      .drift_bound = drift_bound + parent.drift_bound,
      .drift = drift + parent.drift,
      .largest_step_ns = largest_step_ns};
  for (size_t i = 0; i < lines.size(); ++i) {
    const ClockLine& line = lines[i];
    const int64_t until_ns =
        i + 1 < lines.size() ? lines[i + 1].from_ns : INT64_MAX;
    const ClockLine* parent_line =
        i == 0 ? parent.lines.data()
               : &parent.LineAt(line.from_ns - line.OffsetAt(line.from_ns));
    // Split this line wherever a line of the parent begins.
    for (int64_t from_ns = line.from_ns; from_ns < until_ns;) {
      result.lines.push_back(
          {from_ns, line.origin_ns,
           line.offset_ns +
               parent_line->OffsetAt(line.origin_ns - line.offset_ns),
           line.drift + parent_line->drift * (1 - line.drift)});
      if (parent_line++ == &parent.lines.back()) break;
      from_ns = std::max(
          from_ns, parent_line->from_ns +
                       line.OffsetAt(parent_line->from_ns + line.offset_ns));
    }
  }
  if (result.lines.empty()) result.lines.emplace_back();
  return result;
}

void ClockFit::BeginLine(const Bound& bound, int64_t from_ns) {
  first_ = bound;
  from_ns_ = from_ns;
  polygon_ = {{-kMaxOffsetNs, -kMaxDrift},
              {kMaxOffsetNs, -kMaxDrift},
              {kMaxOffsetNs, kMaxDrift},
              {-kMaxOffsetNs, kMaxDrift}};
  last_upper_ = last_lower_ = std::nullopt;
  min_round_trip_ns_ = INT64_MAX;
  estimates_.clear();
  stride_ = 1;
  estimate_count_ = 0;
  Clip(bound);
}

bool ClockFit::Clip(const Bound& bound) {
  const auto elapsed = static_cast<long double>(bound.time_ns - first_.time_ns);
  const auto offset =
      static_cast<long double>(bound.offset_ns - first_.offset_ns);
  // The slack is negative for a vertex that violates the bound.
  const auto slack = [&](const Vertex& vertex) {
    const long double below = offset - vertex.offset - vertex.drift * elapsed;
    return bound.is_upper ? below : -below;
  };
  // Sutherland-Hodgman clipping against one half-plane.
  clipped_.clear();
  for (size_t i = 0; i < polygon_.size(); ++i) {
    const Vertex& from = polygon_[i];
    const Vertex& to = polygon_[(i + 1) % polygon_.size()];
    const long double from_slack = slack(from);
    const long double to_slack = slack(to);
    if (from_slack >= 0) clipped_.push_back(from);
    if (from_slack * to_slack >= 0) continue;
    const long double fraction = from_slack / (from_slack - to_slack);
    clipped_.push_back({from.offset + fraction * (to.offset - from.offset),
                        from.drift + fraction * (to.drift - from.drift)});
  }
  if (clipped_.empty()) return false;
  polygon_.swap(clipped_);
  last_ns_ = bound.time_ns;
  (bound.is_upper ? last_upper_ : last_lower_) = bound;
  if (last_upper_ && last_lower_) {
    min_round_trip_ns_ =
        std::min(min_round_trip_ns_,
                 std::abs(last_upper_->offset_ns - last_lower_->offset_ns));
  }
  return true;
}

void ClockFit::Add(int64_t time_ns, int64_t offset_ns, bool is_upper) {
  const Bound bound = {time_ns, offset_ns, is_upper};
  if (polygon_.empty()) return BeginLine(bound, INT64_MIN);
  if (Clip(bound)) return;
  EndLine();
  int64_t from_ns = time_ns;
  if (!is_upper && last_lower_) {
    // A lower bound above the polygon means that this clock jumped forward, so
    // none of its timestamps lies inside the jump. Start the new line as early
    // as the previous bounds allow: one jump after the last lower bound, and
    // after an upper bound that the new offset would violate.
    const int64_t jump_ns = offset_ns - guess_.OffsetAt(time_ns);
    from_ns = last_lower_->time_ns + std::max<int64_t>(jump_ns, 1);
    if (last_upper_ && last_upper_->offset_ns < offset_ns) {
      from_ns = std::max(from_ns, last_upper_->time_ns + 1);
    }
  }
  BeginLine(bound, std::max(std::min(from_ns, time_ns), from_ns_));
}

void ClockFit::AddEstimate(int64_t time_ns, int64_t offset_ns,
                           int64_t error_ns) {
  const auto better = [](const Estimate& a, const Estimate& b) {
    return a.error_ns <= b.error_ns ? a : b;
  };
  const Estimate estimate = {time_ns, offset_ns, error_ns};
  if (estimate_count_++ % stride_ != 0) {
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

std::pair<long double, long double> ClockFit::OffsetRange(
    long double drift) const {
  std::pair range(2 * kMaxOffsetNs, -2 * kMaxOffsetNs);
  for (size_t i = 0; i < polygon_.size(); ++i) {
    const Vertex& from = polygon_[i];
    const Vertex& to = polygon_[(i + 1) % polygon_.size()];
    if ((from.drift - drift) * (to.drift - drift) > 0) continue;
    const long double fraction =
        from.drift == to.drift ? 0
                               : (drift - from.drift) / (to.drift - from.drift);
    const long double offset =
        from.offset + fraction * (to.offset - from.offset);
    range = {std::min(range.first, offset), std::max(range.second, offset)};
  }
  return range;
}

ClockFit::Vertex ClockFit::NearestFeasible(
    long double drift, std::optional<long double> offset) const {
  const auto [lowest, highest] = DriftRange();
  drift = std::clamp(drift, lowest, highest);
  const auto [low, high] = OffsetRange(drift);
  return {offset ? std::max(low, std::min(*offset, high)) : (low + high) / 2,
          drift};
}

std::pair<long double, long double> ClockFit::DriftRange() const {
  const auto [lowest, highest] =
      std::ranges::minmax(polygon_, {}, &Vertex::drift);
  return {lowest.drift, highest.drift};
}

ClockFit::Vertex ClockFit::ChooseLine() const {
  // With bounds on only one side, stay as close to the guess as possible.
  if (!last_upper_ || !last_lower_) {
    return NearestFeasible(guess_.drift,
                           guess_.OffsetAt(first_.time_ns) - first_.offset_ns);
  }
  const auto [lowest, highest] = DriftRange();
  const Vertex center = NearestFeasible((lowest + highest) / 2, std::nullopt);
  const size_t count = estimates_.size();
  if (count == 0) return center;
  // The offset, relative to `first_`, of the line with this drift that passes
  // through estimate i.
  const auto residual = [this](size_t i, long double drift) {
    return static_cast<long double>(estimates_[i].offset_ns -
                                    first_.offset_ns) -
           drift *
               static_cast<long double>(estimates_[i].time_ns - first_.time_ns);
  };
  // Keep the center if it is within the error of about half of the estimates.
  if (MedianOf(count, [&](size_t i) {
        return std::abs(residual(i, center.drift) - center.offset) -
               estimates_[i].error_ns;
      }) <= 0) {
    return center;
  }
  // Otherwise fit a line to the estimates, with medians to resist outliers.
  // With few estimates, assume no drift if that is feasible.
  long double drift = lowest < 0 && highest > 0 ? 0 : center.drift;
  // The drift is the median slope between estimates half of the list apart.
  if (count >= kMinEstimatesForDrift) {
    drift = std::clamp(
        MedianOf(count / 2,
                 [&](size_t i) {
                   const size_t later = i + count / 2;
                   return (residual(later, 0) - residual(i, 0)) /
                          std::max<int64_t>(
                              estimates_[later].time_ns - estimates_[i].time_ns,
                              1);
                 }),
        lowest, highest);
  }
  return NearestFeasible(
      drift, MedianOf(count, [&](size_t i) { return residual(i, drift); }));
}

void ClockFit::EndLine() {
  const bool is_bounded = last_upper_ && last_lower_;
  const auto [offset, drift] = ChooseLine();
  const int64_t expected_ns = guess_.OffsetAt(first_.time_ns);
  guess_ = {from_ns_, first_.time_ns, first_.offset_ns + std::llround(offset),
            static_cast<double>(drift)};
  const int64_t step_ns = std::abs(guess_.offset_ns - expected_ns);
  if (!model_.lines.empty()) {
    model_.largest_step_ns = std::max(model_.largest_step_ns, step_ns);
  }
  model_.lines.push_back(guess_);
  // A line with bounds on only one side has no error bound of its own. Widen
  // the bound so far by how far the line moved from the previous one.
  if (!is_bounded) {
    if (model_.bound_ns) *model_.bound_ns += step_ns;
    return;
  }
  // A changing drift narrows the polygon without reducing the true error, so
  // the error is at least half of the shortest round trip.
  auto error = static_cast<long double>(min_round_trip_ns_) / 2;
  const int64_t length_ns = last_ns_ - first_.time_ns;
  // Any feasible line may be the true one. The farthest from the chosen line is
  // a vertex, and is farthest at the first or the last bound.
  for (const Vertex& vertex : polygon_) {
    const long double at_first = vertex.offset - offset;
    error = std::max({error, std::abs(at_first),
                      std::abs(at_first + (vertex.drift - drift) * length_ns)});
  }
  model_.bound_ns =
      std::max<int64_t>(model_.bound_ns.value_or(0), std::llround(error) + 1);
  if (length_ns <= longest_ns_) return;
  longest_ns_ = length_ns;
  model_.drift = guess_.drift;
  const auto [lowest, highest] = DriftRange();
  model_.drift_bound =
      static_cast<double>(std::max(highest - drift, drift - lowest));
}

ClockModel ClockFit::Finish() && {
  if (polygon_.empty()) {
    model_.lines.push_back(guess_);
  } else {
    EndLine();
  }
  return std::move(model_);
}

}  // namespace gpuprof::analysis
