// A software perf event that overflows after each sampling interval of one
// thread's CPU time. Unlike a POSIX CPU timer it is not limited to the
// scheduler tick, but it samples only user mode. ThreadTimers (thread_timers.h)
// gives one to each thread that it samples more often than the tick.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_PERF_EVENT_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_PERF_EVENT_H_

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "record/sources/stacks/snapshots.h"

namespace gpuprof::stacks {

class PerfEvent {
 public:
  // How many bytes of the stack a sample in the ring buffer holds.
  static constexpr size_t kStackBytes = size_t{16} << 10;

  // Both return null if Linux refuses the event. WithSignal sends kSignal, the
  // sampling signal of snapshots.h, to the thread for each sample. WithRing has
  // the kernel copy the registers and the stack into a ring buffer, which costs
  // half as much.
  static std::unique_ptr<PerfEvent> WithSignal(uint32_t tid,
                                               int64_t interval_ns);
  static std::unique_ptr<PerfEvent> WithRing(uint32_t tid, int64_t interval_ns);
  // Returns how many ring buffers the process may use. They count against
  // RLIMIT_MEMLOCK, and the program must keep enough of that limit.
  static size_t MaxRings();

  PerfEvent(const PerfEvent&) = delete;
  PerfEvent& operator=(const PerfEvent&) = delete;
  ~PerfEvent();

  [[nodiscard]] bool has_ring() const { return ring_bytes_ != 0; }
  // Calls `visit` for each new sample in the ring buffer. Returns the number of
  // lost samples.
  uint64_t DrainRing(absl::FunctionRef<void(const Snapshot&)> visit);

 private:
  PerfEvent(uint32_t tid, void* mapping, size_t ring_bytes);
  static std::unique_ptr<PerfEvent> Open(uint32_t tid, int64_t interval_ns,
                                         perf_event_attr attr,
                                         size_t ring_bytes);

  // Copies from the ring buffer, and wraps around at its end.
  void Read(uint64_t pos, void* to, size_t size) const;
  // Returns false if the sample at `pos` is unusable.
  bool ReadSample(uint64_t pos, Snapshot& out) const;

  uint32_t tid_;
  int64_t opened_ns_ = 0;
  // The mapping keeps the event alive after its descriptor is closed. So the
  // event uses none of the program's descriptors, and children do not inherit
  // it.
  void* mapping_;
  size_t ring_bytes_;
  std::unique_ptr<Snapshot> snapshot_;  // Reused for each sample.
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_PERF_EVENT_H_
