#include "record/recorder/watchers.h"

#include <array>

uint32_t gpuprof_detail_window = 0;

namespace gpuprof::recorder {
namespace {

constexpr uint32_t kWatching = GPUPROF_DETAIL_WATCHING;

constinit std::atomic<uint32_t> last_window = 0;
constinit std::array<std::atomic<Watcher*>, kWatcherRoles> watchers = {};

bool IsWindow(uint32_t word) { return word != 0 && word != kWatching; }
uint32_t IdleWord() { return HasWatchers() ? kWatching : 0; }
uint64_t MarkOf(size_t role) { return uint64_t{1} << (30 + role); }

void UpdateIdleWord() {
  const std::atomic_ref word(gpuprof_detail_window);
  for (uint32_t now = word; !IsWindow(now) && now != IdleWord(); now = word) {
    word.compare_exchange_strong(now, IdleWord());
  }
}

template <typename Action>
void ForEachWatcher(Action action) {
  for (size_t role = 0; role < kWatcherRoles; ++role) {
    if (Watcher* watcher = watchers[role]) action(*watcher, MarkOf(role));
  }
}

}  // namespace

uint32_t NewWindowNumber() {
  while (!IsWindow(++last_window)) {
  }
  return last_window;
}

void SetWindow(uint32_t number) {
  std::atomic_ref(gpuprof_detail_window)
      .store(number != 0 ? number : IdleWord());
  UpdateIdleWord();
}

uint32_t CurrentWindow() {
  const uint32_t word = std::atomic_ref(gpuprof_detail_window);
  return IsWindow(word) ? word : 0;
}

void SetWatcher(WatcherRole role, Watcher* watcher) {
  watchers[role] = watcher;
  UpdateIdleWord();
}

bool HasWatchers() {
  return watchers[kTrigger] != nullptr || watchers[kMirror] != nullptr;
}

uint64_t TellWatchersBefore(const WatchedEvent& event) {
  uint64_t marks = 0;
  ForEachWatcher([&](Watcher& watcher, uint64_t mark) {
    if (watcher.Before(event)) marks |= mark;
  });
  return marks;
}

void TellWatchersAfter(const WatchedEvent& event) {
  ForEachWatcher(
      [&](Watcher& watcher, uint64_t /*mark*/) { watcher.After(event); });
}

void TellWatchersOfEnd(uint64_t handle) {
  ForEachWatcher([handle](Watcher& watcher, uint64_t mark) {
    if ((handle & mark) != 0) watcher.AfterScope();
  });
}

bool AnyWatcherNeeds(absl::string_view name) {
  bool needed = false;
  ForEachWatcher([&](Watcher& watcher, uint64_t /*mark*/) {
    needed = needed || watcher.NeedsName(name);
  });
  // A trigger may just have opened a window, and left.
  return needed || CurrentWindow() != 0;
}

}  // namespace gpuprof::recorder
