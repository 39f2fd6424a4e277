// The producer side of the recorder: the functions that record events on the
// program's threads, and those that turn recording on and off. producer.cc and
// site_events.cc also define the C API's scopes, ranges, counters and marks.
//
// Each thread appends its events to its own queue (thread_queue.h), and a
// background thread moves them into the trace. A window is one period of
// recording, from start() to stop(). Scopes nest on one thread, and are ended
// by the handle that their begin returned. A range is a named interval that
// need not nest and may end on another thread.
#ifndef GPUPROF_LIB_RECORD_RECORDER_PRODUCER_H_
#define GPUPROF_LIB_RECORD_RECORDER_PRODUCER_H_

#include <bit>
#include <cstdint>

#include "common/format/records.h"
#include "record/recorder/arguments.h"

namespace gpuprof::recorder {

struct ProducerSettings {
  uint64_t budget_bytes = 0;     // For all thread queues together.
  bool block_when_full = false;  // If false, events are dropped.
  bool cycle_counter = true;     // If false, the system clock is used.
};

// Opens the recording window `number`, which comes from NewWindowNumber. The
// program's threads record events until CloseWindow.
void OpenWindow(uint32_t number, const ProducerSettings& settings);
void CloseWindow();

// Adds the numbers of events dropped since the last call to `losses`.
void TakeDropCounts(format::Losses& losses);

// Ignores all further events of the calling thread. gpuprof's internal threads
// need this, because the program may have a scope inside a malloc wrapper.
void NeverRecordThisThread();

// Call in a forked child. Closes the window and abandons the parent's queues.
void ResetProducersAfterFork();

// An optional integer or floating-point value that is attached to an event.
struct Number {
  enum Kind : uint32_t { kNone, kInteger, kReal };

  static Number Integer(int64_t value) {
    return {kInteger, static_cast<uint64_t>(value)};
  }
  static Number Real(double value) {
    return {kReal, std::bit_cast<uint64_t>(value)};
  }
  [[nodiscard]] double AsReal() const {
    return kind == kReal ? std::bit_cast<double>(bits)
                         : static_cast<double>(static_cast<int64_t>(bits));
  }

  Kind kind = kNone;
  uint64_t bits = 0;
};

// The events of gpuprof.h, for use by the code that records NVTX, MPI, OpenMP
// and so on. `name` is an id from InternName. The begin functions return zero
// if the event is not recorded, and the end functions accept zero.
uint64_t BeginScope(uint32_t name, Number number = {});
void EndScope(uint64_t scope);
uint64_t BeginRange(uint32_t name, Number number = {});
void EndRange(uint64_t range);
// Records a mark, a named instant. If there is a number, it is also recorded,
// as a value of the counter with the same name.
void Mark(uint32_t name, Number number = {});
void NameThisThread(uint32_t name);
// The same events with named arguments.
uint64_t BeginScope(uint32_t name, Args args);
uint64_t BeginRange(uint32_t name, Args args);
void Mark(uint32_t name, Args args);
// Records a value of the counter `name`.
void Count(uint32_t name, double value);

// Returns a non-zero id that is unique within the process.
uint64_t NewRangeId();
// Converts an open scope of the calling thread into the range with id `range`.
// Returns `range`, or zero if the conversion was not recorded. The caller must
// then remove the scope from the queue with ThreadQueue::Abandon.
uint64_t MoveScopeToRange(uint64_t scope, uint64_t range);
// Records the end of a range whose begin may come much later, because another
// thread has yet to convert its scope into that range.
void EndRangeBeforeBegin(uint64_t range);
// Counts one scope as lost, if a window is open. It is for a caller that has no
// room to keep track of another scope.
void CountDroppedScope();

// Under `gpuprof run`, recording starts at the process's first event. This
// function has the same effect without recording an event.
void NoteActivity();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_PRODUCER_H_
