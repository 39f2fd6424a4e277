// Maintains gpuprof_detail_window, the global word that the macros of gpuprof.h
// test before they record an event, and calls the watchers, which observe
// events as they happen. The word holds the number of the open window (a period
// of recording). If no window is open, it holds kWatching if a watcher is
// installed, and otherwise zero.
#include "record/recorder/watchers.h"

#include <array>
#include <atomic>

uint32_t gpuprof_detail_window = 0;

namespace gpuprof::recorder {
namespace {

constexpr uint32_t kWatching = GPUPROF_DETAIL_WATCHING;

constinit std::atomic<uint32_t> last_window = 0;
constinit std::array<std::atomic<Watcher*>, kWatcherRoles> watchers = {};

bool IsWindow(uint32_t word) { return word != 0 && word != kWatching; }

// The value of gpuprof_detail_window while no window is open.
uint32_t IdleWord() { return HasWatchers() ? kWatching : 0; }
// The bit of a scope's handle that says that this watcher needs the scope's
// end.
uint64_t WatcherBit(size_t role) { return uint64_t{1} << (30 + role); }

// Sets the word to IdleWord() unless a window is open. Loops because other
// threads may change the word or the watchers concurrently.
void UpdateIdleWord() {
  const std::atomic_ref word(gpuprof_detail_window);
  for (uint32_t old = word; !IsWindow(old) && old != IdleWord(); old = word) {
    word.compare_exchange_strong(old, IdleWord());
  }
}

template <typename Action>
void ForEachWatcher(Action action) {
  for (size_t role = 0; role < kWatcherRoles; ++role) {
    if (Watcher* watcher = watchers[role]) action(*watcher, WatcherBit(role));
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

uint64_t NotifyWatchersBefore(const WatchedEvent& event) {
  uint64_t bits = 0;
  ForEachWatcher([&](Watcher& watcher, uint64_t bit) {
    if (watcher.Before(event)) bits |= bit;
  });
  return bits;
}

void NotifyWatchersAfter(const WatchedEvent& event) {
  ForEachWatcher(
      [&](Watcher& watcher, uint64_t /*bit*/) { watcher.After(event); });
}

void NotifyWatchersOfEnd(uint64_t handle) {
  ForEachWatcher([handle](Watcher& watcher, uint64_t bit) {
    if ((handle & bit) != 0) watcher.AfterScope();
  });
}

bool AnyWatcherNeeds(absl::string_view name) {
  bool needed = false;
  ForEachWatcher([&](Watcher& watcher, uint64_t /*bit*/) {
    needed = needed || watcher.NeedsName(name);
  });
  // The trigger may just have opened a window and removed itself. The loop
  // above then misses it, but the open window needs every name.
  return needed || CurrentWindow() != 0;
}

}  // namespace gpuprof::recorder
