// Estimates the offset and drift of one clock against a reference clock, from
// events whose order is known. The offset is this clock minus the reference.
//
// Latency is positive, so a message to this clock's host gives an upper bound
// on the offset, and a message from it a lower bound. The lines
//   offset(t) = offset + drift * t
// that satisfy all bounds form a convex polygon in the (offset, drift) plane.
// When a new bound leaves the polygon empty, the clock has jumped or changed
// its rate, and a new line begins.
//
// The center of the polygon is a poor choice if one host is always late,
// because the bounds on one side are then as loose as the delay. Ranks leave a
// collective at about the same time, so those exits serve as direct estimates.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCK_FIT_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCK_FIT_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace gpuprof::analysis {

// The clock offset as a linear function of this clock's time.
struct ClockLine {
  [[nodiscard]] int64_t OffsetAt(int64_t time_ns) const;

  int64_t from_ns = INT64_MIN;  // Valid from here to the next line's start.
  int64_t origin_ns = 0;
  int64_t offset_ns = 0;  // At `origin_ns`.
  double drift = 0;       // Change of the offset per nanosecond.
};

// The clock offset as a piecewise linear function of this clock's time.
struct ClockModel {
  [[nodiscard]] const ClockLine& LineAt(int64_t time_ns) const;
  // Converts a time on this clock to the reference clock.
  [[nodiscard]] int64_t Corrected(int64_t time_ns) const {
    return time_ns - LineAt(time_ns).OffsetAt(time_ns);
  }
  // Given `parent`, the model of this model's reference clock, returns the
  // model of this clock against the parent's reference.
  [[nodiscard]] ClockModel Compose(const ClockModel& parent) const;

  std::vector<ClockLine> lines = {{}};  // In time order. Never empty.
  // The maximum error of the offset. Empty unless the offset has both an upper
  // and a lower bound.
  std::optional<int64_t> bound_ns = 0;
  double drift_bound = 0;       // The maximum error of `drift`.
  double drift = 0;             // The drift of the longest bounded line.
  int64_t largest_step_ns = 0;  // The largest jump between two lines.
};

// Builds a ClockModel from a stream of bounds and estimates. Clocks (clocks.h)
// makes one for each clock, and calls Finish() after the last bound.
class ClockFit {
 public:
  // `guess_ns` is used as the offset as long as no bound contradicts it.
  explicit ClockFit(int64_t guess_ns) : guess_{.offset_ns = guess_ns} {}

  // Adds an upper or lower bound on the offset at `time_ns` on this clock. Call
  // it in time order.
  void Add(int64_t time_ns, int64_t offset_ns, bool is_upper);
  // Adds an estimate of the offset: the difference between two ranks' exits
  // from a collective. `error_ns` is the shortest time that a rank spent in it.
  void AddEstimate(int64_t time_ns, int64_t offset_ns, int64_t error_ns);
  ClockModel Finish() &&;

 private:
  struct Bound {
    int64_t time_ns;
    int64_t offset_ns;
    bool is_upper;
  };
  // A point in the (offset, drift) plane, that is, a candidate line. Its offset
  // and its time origin are relative to `first_`.
  struct Vertex {
    long double offset;
    long double drift;
  };

  struct Estimate {
    int64_t time_ns;
    int64_t offset_ns;
    int64_t error_ns;
  };

  // Clamps `drift`, and then `offset`, to the polygon. Without `offset`, takes
  // the middle of the feasible offsets.
  [[nodiscard]] Vertex NearestFeasible(long double drift,
                                       std::optional<long double> offset) const;
  // Picks the point of the polygon that becomes the line.
  [[nodiscard]] Vertex ChooseLine() const;
  // Returns the lowest and highest feasible drift.
  [[nodiscard]] std::pair<long double, long double> DriftRange() const;
  // Cuts the polygon by `bound`. If that would leave it empty, changes nothing
  // and returns false.
  bool Clip(const Bound& bound);
  // Returns the lowest and highest feasible offset for `drift`.
  [[nodiscard]] std::pair<long double, long double> OffsetRange(
      long double drift) const;
  // Starts a line that is valid from `from_ns`, with `bound` as its only bound.
  void BeginLine(const Bound& bound, int64_t from_ns);
  // Appends the current line to `model_`, and updates the model's error bounds.
  void EndLine();

  ClockLine guess_;  // The previous line, or the initial guess.
  ClockModel model_ = {.lines = {}, .bound_ns = std::nullopt};
  int64_t longest_ns_ = -1;  // Length of the longest bounded line.

  // The state of the line that is being fitted.
  std::vector<Vertex> polygon_;
  std::vector<Vertex> clipped_;  // Scratch space for Clip().
  Bound first_ = {};             // The line's first bound.
  int64_t from_ns_ = INT64_MIN;
  int64_t last_ns_ = 0;  // The time of the latest bound.
  std::optional<Bound> last_upper_;
  std::optional<Bound> last_lower_;
  // The smallest difference between successive upper and lower bounds, which is
  // the latency of one message each way.
  int64_t min_round_trip_ns_ = INT64_MAX;
  // Each entry is the best of `stride_` consecutive estimates. The stride
  // doubles whenever the vector is full, which bounds its size.
  std::vector<Estimate> estimates_;
  uint64_t stride_ = 1;
  uint64_t estimate_count_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCK_FIT_H_
