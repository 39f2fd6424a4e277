// The recorder's thread-local state for each of the program's threads. Events
// go into the thread's `queue`, either inline (fast_path.h) or through
// slow_path.h. A scope is a named, timed block of code. `pushed` holds the
// scopes that were begun by a push and are ended by a pop, as in NVTX. If one
// of them becomes a range (an interval that need not nest) while it is still
// open in `queue`, a "placeholder" keeps its place there; see pushed_scopes.cc.
// "Polls" are unsuccessful calls such as MPI_Test, which are summed instead of
// being recorded individually.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_STATE_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_STATE_H_

#include <cstdint>

#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

struct PushedScopes;

// A queue that never has room, and so sends every event to the slow path.
extern constinit ThreadQueue null_queue;

struct ThreadState {
  // Whether the scope with the handle `scope` is open in this thread's queue. A
  // handle is (queue's serial number << 32) + nesting depth. A different serial
  // number means another thread, process or period of recording.
  [[nodiscard]] bool IsOpen(uint64_t scope) const {
    return queue != nullptr && scope != 0 &&
           scope >> 32 == queue->top() >> 32 && scope <= queue->top();
  }

  // Equals `queue` if the fast path may be used, and &null_queue otherwise. The
  // fast path therefore needs no checks for first use, clock type or the
  // observers of watchers.h.
  ThreadQueue* fast_queue = &null_queue;
  ThreadQueue* queue = nullptr;    // Null until the first recorded event.
  PushedScopes* pushed = nullptr;  // Null until first needed.
  uint64_t last_range = 0;         // The last id from NewRangeId.
  uint32_t name = 0;               // The thread's name id, or zero.
  uint16_t placeholders = 0;       // Number of placeholders in `pushed`.
  bool cycle_counter = true;       // If false, `queue` uses the system clock.
  bool is_ignored = false;         // Set in the slow path and internal threads.
  bool has_polls = false;          // Whether queue->polls() is non-empty.
  bool in_mpi = false;             // Set inside an MPI wrapper.
  bool is_interleaved = false;     // Runs fibers; see pushed_scopes.cc.
};

// The asm label lets producer.cc refer to the variable's TLS descriptor.
[[gnu::visibility("hidden")]] extern constinit thread_local ThreadState
    thread_state asm("recorder_thread_state");

// Returns thread_state. Use this in files that are compiled without TLS
// descriptors (-mtls-dialect=gnu2), where direct access is slow.
[[gnu::const]] ThreadState& ThisThread();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_STATE_H_
