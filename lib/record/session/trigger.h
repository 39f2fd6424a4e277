// Watches the program's events for those that begin or end recording.
#ifndef GPUPROF_LIB_RECORD_SESSION_TRIGGER_H_
#define GPUPROF_LIB_RECORD_SESSION_TRIGGER_H_

#include "absl/strings/string_view.h"

namespace gpuprof::session {

// The next event of any kind makes the process join its `gpuprof run`.
void TriggerOnFirstEvent();
// `range` is NAME or NAME@DOMAIN, or empty.
void SetTrigger(absl::string_view range, bool counts_steps);
void StopTrigger();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_TRIGGER_H_
