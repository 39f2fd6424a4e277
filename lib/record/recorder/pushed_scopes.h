// Scopes that are ended by a pop, and not by a handle. A thread has several
// stacks of them, which need nest neither with each other nor with its scopes.
#ifndef GPUPROF_LIB_RECORD_RECORDER_PUSHED_SCOPES_H_
#define GPUPROF_LIB_RECORD_RECORDER_PUSHED_SCOPES_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {

// Any number but zero names a stack. With the name zero nothing is recorded.
// Both return the scope's depth in its stack from zero, or -1.
int PushScope(uint32_t stack, uint32_t name, Number number = {});
int PopScope(uint32_t stack);
// Whether the scope that was pushed last is recorded.
bool RecordsPushedScope();

// A span is one that ends by its id: in any order, and on any thread.
uint64_t BeginSpan(uint32_t name, Number number);
void EndSpan(uint64_t span);

// For a thread whose scopes interleave, as those of fibers do. Its scopes are
// spans, and their handles have this bit, which no depth has.
inline constexpr uint64_t kHandleIsSpan = uint64_t{1} << 29;
// Returns the handle for the program of a scope that has just begun.
uint64_t TurnIntoSpan(uint64_t handle);
// Returns whether the scope is one of those, and has ended it if so.
bool EndIfInterleaved(uint64_t handle);

// For EndScope. Before it, those that outlive `scope` become ranges.
void MovePushedScopesInside(uint64_t scope);
void DropPlaceholders(common::Ticks now);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_PUSHED_SCOPES_H_
