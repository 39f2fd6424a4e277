// Finds how far one clock is ahead of another, from events that are known to
// have happened in some order.
//
// A message to the clock's host shows an offset that is too high by its
// latency, and one from there an offset that is too low. The lines that pass
// between all of these form a convex polygon. When it vanishes, the clock has
// stepped or changed its rate, and another line begins.
//
// Its middle is a poor choice where one host is always late, since the limits
// on one side are then as loose as the delay. But ranks leave a collective
// together.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCK_FIT_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCK_FIT_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace gpuprof::analysis {

struct ClockLine {
  [[nodiscard]] int64_t OffsetAt(int64_t time_ns) const;

  int64_t from_ns = INT64_MIN;  // It holds until the next line's.
  int64_t origin_ns = 0;
  int64_t offset_ns = 0;  // At the origin.
  double slope = 0;
};

struct ClockModel {
  [[nodiscard]] const ClockLine& LineAt(int64_t time_ns) const;
  // The other clock's time.
  [[nodiscard]] int64_t Corrected(int64_t time_ns) const {
    return time_ns - LineAt(time_ns).OffsetAt(time_ns);
  }
  // Against the clock that `other`, the course of the other clock, is against.
  [[nodiscard]] ClockModel Then(const ClockModel& other) const;

  std::vector<ClockLine> lines = {{}};
  // Nothing if the offset is not bounded on both sides.
  std::optional<int64_t> bound_ns = 0;
  double slope_bound = 0;  // Of the longest line.
  double slope = 0;
  int64_t largest_step_ns = 0;
};

class ClockFit {
 public:
  // `guess_ns` is the offset wherever nothing speaks against it.
  explicit ClockFit(int64_t guess_ns) : guess_{.offset_ns = guess_ns} {}

  // At `time_ns` on this clock, the offset was at most or at least that. Add
  // them in time order.
  void Add(int64_t time_ns, int64_t offset_ns, bool at_most);
  // It was about that, by when two ranks left a collective that took
  // `within_ns`.
  void AddEstimate(int64_t time_ns, int64_t offset_ns, int64_t within_ns);
  ClockModel Finish() &&;

 private:
  struct Limit {
    int64_t time_ns;
    int64_t offset_ns;
    bool at_most;
  };
  // A line, from the first limit.
  struct Corner {
    long double offset;
    long double slope;
  };

  struct Estimate {
    int64_t time_ns;
    int64_t offset_ns;
    int64_t within_ns;
  };

  [[nodiscard]] Corner Nearest(long double slope,
                               std::optional<long double> offset) const;
  [[nodiscard]] Corner Choose() const;
  [[nodiscard]] std::pair<long double, long double> SlopeRange() const;
  bool Clip(const Limit& limit);
  [[nodiscard]] std::pair<long double, long double> OffsetsAt(
      long double slope) const;
  void Begin(const Limit& limit, int64_t from_ns);
  void End();

  ClockLine guess_;
  ClockModel course_ = {.lines = {}, .bound_ns = std::nullopt};
  int64_t longest_ns_ = -1;

  // Of the line being fitted.
  std::vector<Corner> corners_;
  std::vector<Corner> clipped_;
  Limit first_ = {};
  int64_t from_ns_ = INT64_MIN;
  int64_t last_ns_ = 0;
  std::optional<Limit> last_upper_;
  std::optional<Limit> last_lower_;
  int64_t round_trip_ns_ = INT64_MAX;
  std::vector<Estimate> estimates_;  // Each the best of `stride_` in a row.
  uint64_t stride_ = 1;
  uint64_t seen_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_CLOCK_FIT_H_
