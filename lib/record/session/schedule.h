// When to record, by the options delay, duration, steps and capture.
#ifndef GPUPROF_LIB_RECORD_SESSION_SCHEDULE_H_
#define GPUPROF_LIB_RECORD_SESSION_SCHEDULE_H_

#include <cstdint>

#include "common/options/recording_options.h"
#include "gpuprof/options.hpp"

namespace gpuprof::session {

// It counts the things that begin and end: steps, or what capture names.
class Schedule {
 public:
  static constexpr int64_t kNever = INT64_MAX;

  // Always.
  Schedule() = default;
  Schedule(const Options& options, common::Capture::Kind capture,
           int64_t start_ns)
      : capture_(capture),
        steps_(common::ParseSteps(options.steps).value()),
        by_number_(!options.steps.empty()),
        from_ns_(options.delay.count() == 0 ? INT64_MIN
                                            : start_ns + options.delay.count()),
        start_ns_(start_ns + options.delay.count()),
        duration_ns_(options.duration.count()) {}

  [[nodiscard]] common::Capture::Kind capture() const { return capture_; }
  [[nodiscard]] bool counts_steps() const {
    return by_number_ && capture_ == common::Capture::kNone;
  }
  [[nodiscard]] bool has_times() const {
    return from_ns_ != INT64_MIN || duration_ns_ != 0;
  }
  [[nodiscard]] bool has_trigger() const {
    return by_number_ || capture_ != common::Capture::kNone;
  }
  // The number of the first step of a window that opens now.
  [[nodiscard]] uint64_t next_step() const { return next_step_; }
  [[nodiscard]] bool IsOver(int64_t now_ns) const {
    return now_ns >= until_ns_ || ended_ >= steps_.end;
  }

  // Returns whether its end is to be told. That of a later one ends nothing.
  bool Begin() {
    NumberNextStep();
    return begun_++ < steps_.end;
  }
  void End() {
    if (ended_ < begun_) ++ended_;
    NumberNextStep();
  }
  // For a switch, which may be set twice.
  void Switch(bool on) {
    if (on && begun_ == ended_) Begin();
    if (!on) End();
  }
  // A boundary ends the step before it only once it is recorded.
  void EndAllButLast() {
    ended_ = begun_ == 0 ? 0 : begun_ - 1;
    NumberNextStep();
  }
  // From now on, always.
  void SetAside() {
    Schedule always;
    always.next_step_ = next_step_;
    *this = always;
  }

  bool WantsRecording(int64_t now_ns) {
    const bool triggered =
        by_number_ ? begun_ > steps_.first : !has_trigger() || begun_ > ended_;
    if (now_ns < from_ns_ || !triggered) return false;
    if (duration_ns_ != 0 && until_ns_ == kNever) {
      until_ns_ = (has_trigger() ? now_ns : start_ns_) + duration_ns_;
    }
    return !IsOver(now_ns);
  }
  // When time alone next changes that.
  [[nodiscard]] int64_t NextChange(int64_t now_ns) const {
    return now_ns < from_ns_    ? from_ns_
           : now_ns < until_ns_ ? until_ns_
                                : kNever;
  }

 private:
  void NumberNextStep() {
    if (by_number_) next_step_ = begun_;
  }

  common::Capture::Kind capture_ = common::Capture::kNone;
  common::Steps steps_;
  bool by_number_ = false;
  int64_t from_ns_ = INT64_MIN;
  int64_t start_ns_ = 0;
  int64_t duration_ns_ = 0;
  int64_t until_ns_ = kNever;
  uint64_t begun_ = 0;
  uint64_t ended_ = 0;
  uint64_t next_step_ = 0;
};

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SCHEDULE_H_
