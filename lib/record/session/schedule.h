// Decides when to record, from the options `delay`, `duration`, `steps` and
// `capture`. It is a plain state machine: the Session feeds it events and
// times. A window is one period of recording, and a step is one iteration of
// the program's main loop.
#ifndef GPUPROF_LIB_RECORD_SESSION_SCHEDULE_H_
#define GPUPROF_LIB_RECORD_SESSION_SCHEDULE_H_

#include <cstdint>

#include "common/options/recording_options.h"
#include "gpuprof/options.hpp"

namespace gpuprof::session {

// Counts the begins and ends of "regions". A region is what `capture` names (an
// NVTX range or a scope, or the time between a start call and its stop call),
// or a step if `capture` is not set. `steps` selects the regions numbered
// [first, end), counting from zero. Not thread-safe.
class Schedule {
 public:
  static constexpr int64_t kNever = INT64_MAX;

  // A schedule that always records.
  Schedule() = default;
  // `delay` counts from `start_ns`.
  Schedule(const Options& options, common::Capture::Kind capture,
           int64_t start_ns)
      : capture_(capture),
        steps_(common::ParseSteps(options.steps).value()),
        has_steps_(!options.steps.empty()),
        from_ns_(options.delay.count() == 0 ? INT64_MIN
                                            : start_ns + options.delay.count()),
        start_ns_(start_ns + options.delay.count()),
        duration_ns_(options.duration.count()) {}

  [[nodiscard]] common::Capture::Kind capture() const { return capture_; }
  [[nodiscard]] bool counts_steps() const {
    return has_steps_ && capture_ == common::Capture::kNone;
  }
  [[nodiscard]] bool has_times() const {
    return from_ns_ != INT64_MIN || duration_ns_ != 0;
  }
  // Whether recording has a trigger, that is, whether it depends on regions.
  [[nodiscard]] bool has_trigger() const {
    return has_steps_ || capture_ != common::Capture::kNone;
  }
  // The number of the first step of a window that opens now.
  [[nodiscard]] uint64_t next_step() const { return next_step_; }
  // Whether the duration or the last selected region has ended for good.
  [[nodiscard]] bool IsOver(int64_t now_ns) const {
    return now_ns >= until_ns_ || ended_ >= steps_.end;
  }

  // Counts the begin of a region. Returns whether the caller must call End for
  // it. The result is false for a region whose number is past the last one that
  // `steps` selects. Ends are only counted, not identified, so the end of such
  // a region would be mistaken for the end of a selected region that is still
  // open.
  bool Begin() {
    UpdateNextStep();
    return begun_++ < steps_.end;
  }
  void End() {
    if (ended_ < begun_) ++ended_;
    UpdateNextStep();
  }
  // Begins a region if `on` is true, and otherwise ends it, as for
  // cudaProfilerStart and cudaProfilerStop. Repeating the same call has no
  // effect.
  void Switch(bool on) {
    if (on && begun_ == ended_) Begin();
    if (!on) End();
  }
  [[nodiscard]] bool is_in_region() const { return begun_ > ended_; }
  // Ends the previous step. At each boundary between steps, call Begin before
  // the boundary's event is recorded and EndAllButLast after it, so that a
  // window includes its first and last boundary.
  void EndAllButLast() {
    ended_ = begun_ == 0 ? 0 : begun_ - 1;
    UpdateNextStep();
  }
  // Gives the number of the step in progress to the next step.
  void DiscardStep() {
    if (is_in_region()) --begun_;
    UpdateNextStep();
  }
  // Discards the schedule, so that recording is always wanted from now on.
  void RecordAlways() {
    Schedule always;
    always.next_step_ = next_step_;
    *this = always;
  }

  // Whether a window should be open at `now_ns`. If has_trigger(), `duration`
  // counts from the first call after the delay at which the regions ask for
  // recording.
  bool WantsRecording(int64_t now_ns) {
    // With `steps`, recording is triggered once region `first` has begun, and
    // lasts until IsOver. With only `capture`, it is triggered while a region
    // is open. With neither, it always is.
    const bool triggered =
        has_steps_ ? begun_ > steps_.first : !has_trigger() || begun_ > ended_;
    if (now_ns < from_ns_ || !triggered) return false;
    if (duration_ns_ != 0 && until_ns_ == kNever) {
      until_ns_ = (has_trigger() ? now_ns : start_ns_) + duration_ns_;
    }
    return !IsOver(now_ns);
  }
  // The next time at which WantsRecording can change without an event, or
  // kNever.
  [[nodiscard]] int64_t NextChange(int64_t now_ns) const {
    return now_ns < from_ns_    ? from_ns_
           : now_ns < until_ns_ ? until_ns_
                                : kNever;
  }

 private:
  void UpdateNextStep() {
    if (has_steps_) next_step_ = begun_;
  }

  common::Capture::Kind capture_ = common::Capture::kNone;
  common::Steps steps_;
  bool has_steps_ = false;       // Whether `steps` is set.
  int64_t from_ns_ = INT64_MIN;  // End of the delay, if there is one.
  int64_t start_ns_ = 0;         // Start time + delay.
  int64_t duration_ns_ = 0;      // Zero means no limit.
  int64_t until_ns_ = kNever;    // End of the duration, once known.
  // The numbers of regions that have begun and ended.
  uint64_t begun_ = 0;
  uint64_t ended_ = 0;
  uint64_t next_step_ = 0;
};

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SCHEDULE_H_
