#include "record/session/trigger.h"

#include <array>
#include <atomic>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"
#include "record/session/session.h"

namespace gpuprof::session {
namespace {

using recorder::NameText;
using recorder::WatchedEvent;

void Count(void (Schedule::*change)()) {
  TellSession([change](Session& session) {
    (session.schedule().*change)();
    return session.Follow();
  });
}

bool CountBegin() {
  bool counts = false;
  TellSession([&counts](Session& session) {
    counts = session.schedule().Begin();
    return session.Follow();
  });
  return counts;
}

// It takes the session's lock only for the events that count.
class Trigger final : public recorder::Watcher {
 public:
  void Set(bool joins, uint32_t range, bool counts_steps) {
    joins_ = joins;
    range_ = range;
    counts_steps_ = counts_steps;
    for (std::atomic<uint64_t>& id : open_ranges_) id = 0;
  }

  bool Before(const WatchedEvent& event) noexcept override {
    if (joins_ && event.kind != recorder::kRangeEnd) {
      TellSession(&Session::JoinRun);
    }
    if (event.kind == recorder::kStep && counts_steps_) CountBegin();
    if (event.kind != recorder::kRangeBegin) {
      return recorder::BeginsScope(event.kind) && IsAwaited(event.name) &&
             CountBegin();
    }
    if (!IsAwaited(event.name) || !Replace(0, event.payload)) return false;
    const bool counts = CountBegin();
    if (!counts) Replace(event.payload, 0);
    return counts;
  }

  void After(const WatchedEvent& event) noexcept override {
    if (event.kind == recorder::kStep && counts_steps_) {
      Count(&Schedule::EndAllButLast);
    } else if (event.kind == recorder::kRangeEnd && Replace(event.payload, 0)) {
      Count(&Schedule::End);
    }
  }

  void AfterScope() noexcept override { Count(&Schedule::End); }

  bool NeedsName(absl::string_view name) noexcept override {
    return joins_ || (range_ != 0 && absl::StartsWith(NameText(range_), name));
  }

 private:
  [[nodiscard]] bool IsAwaited(uint32_t name) const {
    absl::string_view rest = NameText(range_);
    if (range_ == 0 || !absl::ConsumePrefix(&rest, NameText(name))) {
      return false;
    }
    if (rest.empty()) return true;
    const uint32_t style = recorder::StyleOf(name);
    return absl::ConsumePrefix(&rest, "@") &&
           rest ==
               (style == 0
                    ? "gpuprof"
                    : NameText(
                          recorder::StructOf<recorder::Style>(style).domain));
  }

  bool Replace(uint64_t before, uint64_t after) {
    for (std::atomic<uint64_t>& id : open_ranges_) {
      uint64_t expected = before;
      if (id == before && id.compare_exchange_strong(expected, after)) {
        return true;
      }
    }
    return false;
  }

  std::atomic<bool> joins_ = false;
  std::atomic<uint32_t> range_ = 0;
  std::atomic<bool> counts_steps_ = false;
  // With so many open the window is too, and more need not be counted.
  std::array<std::atomic<uint64_t>, 64> open_ranges_ = {};
};

constinit Trigger trigger;

}  // namespace

void TriggerOnFirstEvent() {
  trigger.Set(/*joins=*/true, 0, /*counts_steps=*/false);
  recorder::SetWatcher(recorder::kTrigger, &trigger);
}

void SetTrigger(absl::string_view range, bool counts_steps) {
  trigger.Set(/*joins=*/false,
              range.empty()
                  ? 0
                  : recorder::InternName(range, recorder::NameOrigin::kSource),
              counts_steps);
  recorder::SetWatcher(recorder::kTrigger, &trigger);
}

void StopTrigger() { recorder::SetWatcher(recorder::kTrigger, nullptr); }

}  // namespace gpuprof::session
