// The word that the macros test, and those who hear events as they happen.
#ifndef GPUPROF_LIB_RECORD_RECORDER_WATCHERS_H_
#define GPUPROF_LIB_RECORD_RECORDER_WATCHERS_H_

#include <atomic>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

// A number that no earlier window of this process had.
uint32_t NewWindowNumber();
// Both take zero for none.
void SetWindow(uint32_t number);
uint32_t CurrentWindow();

struct WatchedEvent {
  SlotKind kind;
  uint32_t name;
  uint64_t payload;
};

// While there is one, every event takes the slow path, recorded or not. Its
// methods run on the event's thread, where further events are ignored.
class Watcher {
 public:
  // May open a window. For a begin it returns whether it needs the end.
  virtual bool Before(const WatchedEvent& event) noexcept = 0;
  virtual void After(const WatchedEvent& /*event*/) noexcept {}
  virtual void AfterScope() noexcept = 0;
  virtual bool NeedsName(absl::string_view /*name*/) noexcept { return true; }

 protected:
  ~Watcher() = default;
};

enum WatcherRole { kTrigger, kMirror, kWatcherRoles };
// Null for none. A watcher is never destroyed. Set one while no window is open.
void SetWatcher(WatcherRole role, Watcher* watcher);
bool HasWatchers();

// The bits of a scope's handle that say who needs its end. No depth has them.
inline constexpr uint64_t kWatcherMarks = uint64_t{3} << 30;

// Returns the marks.
uint64_t TellWatchersBefore(const WatchedEvent& event);
void TellWatchersAfter(const WatchedEvent& event);
void TellWatchersOfEnd(uint64_t handle);

inline bool WantsEvents() { return GPUPROF_DETAIL_WANTED(); }

// Names that nobody needs must not fill the table before a window opens.
bool AnyWatcherNeeds(absl::string_view name);
inline bool WantsName(absl::string_view name) {
  return gpuprof_is_recording() != 0 || AnyWatcherNeeds(name);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_WATCHERS_H_
