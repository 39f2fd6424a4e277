// A perf event that runs out after every interval of a thread's CPU time. It is
// finer than the tick, but sees only the thread's own code.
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
  // How much of the stack a ring's sample holds.
  static constexpr size_t kCopiedBytes = size_t{16} << 10;

  // Both give null if the system refuses. The first signals the thread. With
  // the second the kernel copies the stack into a ring, at half the cost.
  static std::unique_ptr<PerfEvent> Signalling(uint32_t tid,
                                               int64_t interval_ns);
  static std::unique_ptr<PerfEvent> WithRing(uint32_t tid, int64_t interval_ns);
  // Rings count as locked memory, of which the program must keep enough.
  static size_t MostRings();

  PerfEvent(const PerfEvent&) = delete;
  PerfEvent& operator=(const PerfEvent&) = delete;
  ~PerfEvent();

  [[nodiscard]] bool has_ring() const { return ring_bytes_ != 0; }
  // Returns how many samples are lost.
  uint64_t TakeRing(absl::FunctionRef<void(const Snapshot&)> take);

 private:
  PerfEvent(uint32_t tid, void* mapping, size_t ring_bytes);
  static std::unique_ptr<PerfEvent> Open(uint32_t tid, int64_t interval_ns,
                                         perf_event_attr wanted,
                                         size_t ring_bytes);

  void Read(uint64_t at, void* to, size_t size) const;
  bool ReadSample(uint64_t at, Snapshot& out) const;

  uint32_t tid_;
  int64_t opened_ns_ = 0;
  // It keeps the event alive. So that takes none of the program's descriptors,
  // and no child inherits it.
  void* mapping_;
  size_t ring_bytes_;
  std::unique_ptr<Snapshot> snapshot_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_PERF_EVENT_H_
