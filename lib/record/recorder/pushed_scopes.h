// Scopes that need not nest with the other scopes of their thread: push/pop
// scopes as in NVTX, spans (scopes that are ended by id), and the scopes of
// fibers. A thread can have several independent push/pop stacks. All functions
// act on the calling thread.
//
// A range is a named interval that need not nest and may end on another thread.
// A scope that turns out not to nest is recorded as a range. A handle is the
// value that a scope's begin returns: its position in the thread's queue
// (ThreadQueue::top), plus the flag bits kWatcherBits, which say which watchers
// (observers of events; see watchers.h) must be told of the scope's end.
#ifndef GPUPROF_LIB_RECORD_RECORDER_PUSHED_SCOPES_H_
#define GPUPROF_LIB_RECORD_RECORDER_PUSHED_SCOPES_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {

// `stack` is a non-zero id that the caller chooses. If `name` is zero, the push
// is tracked but not recorded. Both functions return the scope's zero-based
// depth in its stack, or -1 on overflow or an unmatched pop.
int PushScope(uint32_t stack, uint32_t name, Number number = {});
int PushScope(uint32_t stack, uint32_t name, Args args);
int PopScope(uint32_t stack);
// Whether the scope that was pushed last is recorded.
bool RecordsPushedScope();

// A span is a scope that is ended by its id, in any order and on any thread.
// BeginSpan returns zero if the span is not recorded.
uint64_t BeginSpan(uint32_t name, Number number);
uint64_t BeginSpan(uint32_t name, Args args);
void EndSpan(uint64_t span);

// Once a thread's scopes are found to interleave, as those of fibers do, each
// new scope is wrapped in a span and its handle has this bit set. A scope's
// depth, which is in the low bits of a handle, never reaches this bit.
inline constexpr uint64_t kHandleIsSpan = uint64_t{1} << 29;
// Wraps the scope that has just begun in a span. Returns the handle to give to
// the program, which is `handle` itself if there is no room for a span.
uint64_t WrapInSpan(uint64_t handle);
// If `handle` is a span, or was open when interleaving was detected, ends it
// and returns true. Otherwise checks whether this end reveals interleaving, and
// returns false: the caller must end the scope.
bool EndIfInterleaved(uint64_t handle);

// Call before ending `scope`. Converts the pushed scopes that are still open
// inside `scope` into ranges.
void MovePushedScopesInside(uint64_t scope);

// Removes from the queue the placeholders (see pushed_scopes.cc) that no longer
// have an open scope inside them.
void DropPlaceholders(common::Ticks now);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_PUSHED_SCOPES_H_
