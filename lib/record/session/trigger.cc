// The trigger, which watches the program's events for those that start or stop
// recording: the first event under `gpuprof run`, step boundaries for the
// option `steps`, and the scope or range that the option `capture` names. It
// reports them to the Session and its Schedule (schedule.h).
#include "record/session/trigger.h"

#include <array>
#include <atomic>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/format/step_counters.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"
#include "record/session/session.h"

namespace gpuprof::session {
namespace {

using recorder::NameText;
using recorder::WatchedEvent;

// Applies `change` to the schedule, then starts or stops recording to match.
void UpdateSchedule(void (Schedule::*change)()) {
  NotifySession([change](Session& session) {
    (session.schedule().*change)();
    return session.UpdateRecording();
  });
}

// Reports the begin of a region (a step, or what `capture` names) to the
// Schedule, then starts or stops recording to match. Returns whether the
// Schedule wants to be told of its end.
bool BeginRegion() {
  bool needs_end = false;
  NotifySession([&needs_end](Session& session) {
    needs_end = session.schedule().Begin();
    return session.UpdateRecording();
  });
  return needs_end;
}

// Takes the session's mutex only for events that affect the schedule.
class Trigger final : public recorder::Watcher {
 public:
  // With `joins_run`, which only TriggerOnFirstEvent sets, an event calls
  // Session::JoinRun. `range` is the name id of the NAME or NAME@DOMAIN that
  // `capture` gives, or zero.
  void Set(bool joins_run, uint32_t range, bool counts_steps) {
    joins_run_ = joins_run;
    range_ = range;
    counts_steps_ = counts_steps;
    for (std::atomic<uint64_t>& id : open_ranges_) id = 0;
  }

  // Begins are reported before the event is recorded, and ends after it, so
  // that the recording includes both. The end of a scope arrives in AfterScope.
  // The end of a range has only the range id, in `payload`, so the ids of
  // matching ranges are kept in open_ranges_. For the begin of a scope, Before
  // returns whether AfterScope must be called at its end.
  bool Before(const WatchedEvent& event) noexcept override {
    if (joins_run_ && event.kind != recorder::kRangeEnd) {
      NotifySession(&Session::JoinRun);
    }
    if (event.kind == recorder::kStep && counts_steps_) BeginRegion();
    if (event.kind != recorder::kRangeBegin) {
      return recorder::BeginsScope(event.kind) && MatchesRange(event.name) &&
             BeginRegion();
    }
    if (!MatchesRange(event.name) || !ReplaceId(0, event.payload)) return false;
    const bool needs_end = BeginRegion();
    if (!needs_end) ReplaceId(event.payload, 0);
    return needs_end;
  }

  void After(const WatchedEvent& event) noexcept override {
    if (event.kind == recorder::kStep && counts_steps_) {
      UpdateSchedule(&Schedule::EndAllButLast);
    } else if (event.kind == recorder::kCounter &&
               EndsStep(NameText(event.name))) {
      UpdateSchedule(std::bit_cast<double>(event.payload) == 0
                         ? &Schedule::DiscardStep
                         : &Schedule::End);
    } else if (event.kind == recorder::kRangeEnd &&
               ReplaceId(event.payload, 0)) {
      UpdateSchedule(&Schedule::End);
    }
  }

  void AfterScope() noexcept override { UpdateSchedule(&Schedule::End); }

  // A prefix test, because range_ may be NAME@DOMAIN.
  bool NeedsName(absl::string_view name) noexcept override {
    return joins_run_ || EndsStep(name) ||
           (range_ != 0 && absl::StartsWith(NameText(range_), name));
  }

 private:
  [[nodiscard]] bool EndsStep(absl::string_view counter) const {
    return counts_steps_ && counter == format::kStepCompletedCounter;
  }

  // Whether `name` matches range_.
  [[nodiscard]] bool MatchesRange(uint32_t name) const {
    absl::string_view rest = NameText(range_);
    if (range_ == 0 || !absl::ConsumePrefix(&rest, NameText(name))) {
      return false;
    }
    if (rest.empty()) return true;
    return absl::ConsumePrefix(&rest, "@") && rest == recorder::DomainOf(name);
  }

  // Replaces one element of open_ranges_ that equals `before` with `after`.
  // Returns false if there is none.
  bool ReplaceId(uint64_t before, uint64_t after) {
    for (std::atomic<uint64_t>& id : open_ranges_) {
      uint64_t expected = before;
      if (id == before && id.compare_exchange_strong(expected, after)) {
        return true;
      }
    }
    return false;
  }

  std::atomic<bool> joins_run_ = false;
  std::atomic<uint32_t> range_ = 0;  // A name id, or zero for none.
  std::atomic<bool> counts_steps_ = false;
  // The ids of the open matching ranges, with zero in the free elements. If all
  // are in use, recording is on anyway, and further ranges are not counted.
  std::array<std::atomic<uint64_t>, 64> open_ranges_ = {};
};

constinit Trigger trigger;

}  // namespace

void TriggerOnFirstEvent() {
  trigger.Set(/*joins_run=*/true, 0, /*counts_steps=*/false);
  recorder::SetWatcher(recorder::kTrigger, &trigger);
}

void SetTrigger(absl::string_view range, bool counts_steps) {
  trigger.Set(/*joins_run=*/false,
              range.empty()
                  ? 0
                  : recorder::InternName(range, recorder::NameOrigin::kSource),
              counts_steps);
  recorder::SetWatcher(recorder::kTrigger, &trigger);
}

void StopTrigger() { recorder::SetWatcher(recorder::kTrigger, nullptr); }

}  // namespace gpuprof::session
