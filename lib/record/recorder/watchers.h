// Manages gpuprof_detail_window, the global word that the macros of gpuprof.h
// test, and the watchers, which observe events synchronously. The word holds
// the number of the open window, a period of recording from start() to stop().
// If none is open, it holds GPUPROF_DETAIL_WATCHING if there are watchers, and
// zero otherwise.
#ifndef GPUPROF_LIB_RECORD_RECORDER_WATCHERS_H_
#define GPUPROF_LIB_RECORD_RECORDER_WATCHERS_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

// Returns a number that no earlier window of this process had.
uint32_t NewWindowNumber();
// For both functions, zero means that no window is open.
void SetWindow(uint32_t number);
uint32_t CurrentWindow();

// An event as a watcher sees it. `name` is an id from InternName, and `payload`
// holds the bits of the event's value or, for a range (an interval that need
// not nest), its id.
struct WatchedEvent {
  SlotKind kind;
  uint32_t name;
  uint64_t payload;
};

// An observer of the program's events. While a watcher is installed, every
// event takes the slow path, whether or not a window is open. The methods run
// on the thread of the event, and any events that they cause are ignored.
class Watcher {
 public:
  // Called before the event is recorded, and may open a window. For a scope
  // begin, returns whether to call AfterScope when that scope ends.
  virtual bool Before(const WatchedEvent& event) noexcept = 0;
  // Called after the event is recorded.
  virtual void After(const WatchedEvent& /*event*/) noexcept {}
  // Called after the end of a scope for which Before returned true.
  virtual void AfterScope() noexcept = 0;
  // Whether the watcher needs events with this name, which the program computed
  // at run time, even if no window is open.
  virtual bool NeedsName(absl::string_view /*name*/) noexcept { return true; }

 protected:
  ~Watcher() = default;
};

// There is at most one watcher for each role. The trigger (session/trigger.h)
// starts and stops recording at chosen events. The mirror forwards events to
// another NVTX tool.
enum WatcherRole { kTrigger, kMirror, kWatcherRoles };
// Installs `watcher`, or removes the role's watcher if it is null. A watcher
// must never be destroyed. Install it while no window is open.
void SetWatcher(WatcherRole role, Watcher* watcher);
bool HasWatchers();

// Bits 30 and 31 of a scope handle, the value that the begin returns, say which
// watchers need the scope's end. The scope's depth, in the low bits, never
// reaches them.
inline constexpr uint64_t kWatcherBits = uint64_t{3} << 30;

// Returns the bits of the watchers whose Before returned true.
uint64_t NotifyWatchersBefore(const WatchedEvent& event);
void NotifyWatchersAfter(const WatchedEvent& event);

// Calls AfterScope on the watchers whose bits are set in `handle`.
void NotifyWatchersOfEnd(uint64_t handle);

// Whether a window is open or a watcher is installed.
inline bool WantsEvents() { return GPUPROF_DETAIL_WANTED(); }

// Check WantsName before interning a name that is computed at run time, so that
// names that nobody needs do not fill the table before a window opens.
bool AnyWatcherNeeds(absl::string_view name);
inline bool WantsName(absl::string_view name) {
  return gpuprof_is_recording() != 0 || AnyWatcherNeeds(name);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_WATCHERS_H_
