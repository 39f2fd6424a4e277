// The trigger watches the program's events for those that start or stop
// recording: the first event under `gpuprof run`, the boundaries between steps
// (iterations of the main loop) for the option `steps`, and the scope or range
// named by `capture`. A range is a named interval that need not nest and may
// end on another thread. The Session installs the trigger, which is a
// recorder::Watcher and so sends every event through the slow path.
#ifndef GPUPROF_LIB_RECORD_SESSION_TRIGGER_H_
#define GPUPROF_LIB_RECORD_SESSION_TRIGGER_H_

#include "absl/strings/string_view.h"

namespace gpuprof::session {

// Makes the program's next event call Session::JoinRun, which reads the options
// of `gpuprof run` and starts recording by them.
void TriggerOnFirstEvent();
// Reports to the Schedule the scopes and ranges that match `range`, and the
// step boundaries if `counts_steps` is set, as it is for the option `steps`
// without `capture`. `range` is NAME, NAME@DOMAIN or empty.
void SetTrigger(absl::string_view range, bool counts_steps);

// Removes the trigger, so that events can take the fast path again.
void StopTrigger();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_TRIGGER_H_
