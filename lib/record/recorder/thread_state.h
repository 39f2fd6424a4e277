// What the recorder keeps for each of the program's threads.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_STATE_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_STATE_H_

#include <cstdint>

#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

struct PushedScopes;

extern constinit ThreadQueue no_queue;

struct ThreadState {
  // Another serial number means another window, thread or process.
  [[nodiscard]] bool IsOpen(uint64_t scope) const {
    return queue != nullptr && scope >> 32 == queue->top() >> 32 &&
           scope <= queue->top();
  }

  // `queue` where the fast path may use it, else no_queue, which sends every
  // event down the slow path. So the fast path tests for neither a first use,
  // nor the kind of clock, nor watchers.
  ThreadQueue* fast = &no_queue;
  ThreadQueue* queue = nullptr;
  PushedScopes* pushed = nullptr;
  uint64_t last_range = 0;
  uint32_t name = 0;
  uint16_t placeholders = 0;  // See pushed_scopes.cc.
  bool cycle_counter = true;
  bool ignored = false;
  bool has_polls = false;  // In `queue`.
  bool in_mpi = false;
  bool interleaves = false;  // See pushed_scopes.cc.
};

[[gnu::visibility("hidden")]] extern constinit thread_local ThreadState
    thread_state asm("recorder_thread_state");

// For files without TLS descriptors, in which a use of the above is slow.
[[gnu::const]] ThreadState& ThisThread();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_STATE_H_
