// Has each of the program's threads sampled after every interval of its own
// CPU time. A signal comes only while the thread runs its own code, and so
// interrupts no system call.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_THREAD_TIMERS_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_THREAD_TIMERS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/os/file_descriptor.h"
#include "record/sources/stacks/perf_event.h"

namespace gpuprof::stacks {

class ThreadTimers {
 public:
  explicit ThreadTimers(int64_t interval_ns);
  ThreadTimers(const ThreadTimers&) = delete;
  ThreadTimers& operator=(const ThreadTimers&) = delete;
  ~ThreadTimers();

  // Looks for threads that have begun or ended. Returns whether any have.
  bool Update();

  // A busy thread whose stacks are small gets a ring in place of signals.
  void NoteSample(uint32_t tid, int64_t cpu_ns, bool fits_ring);
  // Returns how many samples are lost.
  uint64_t TakeRings(absl::FunctionRef<void(const Snapshot&)> take);

  [[nodiscard]] size_t size() const { return threads_.size(); }
  // As it was a moment ago.
  [[nodiscard]] std::string NameOf(uint32_t tid) const {
    const auto found = threads_.find(tid);
    return found == threads_.end() ? "" : found->second.name;
  }

  // What the program's threads have used, sampled or not, since any time.
  [[nodiscard]] int64_t CpuNsOfProgram() const;

 private:
  struct Thread {
    std::string name;
    bool is_own = false;
    bool refused = false;
    int64_t try_at_ns = 0;
    int64_t patience_ns = 0;
    int timer = -1;
    int place = -1;
    std::unique_ptr<PerfEvent> event;
    uint64_t fitting_stacks = 0;  // In a row.
    uint64_t stacks_for_ring = 16;
    bool outgrew_ring = false;
  };

  std::vector<uint32_t> ListThreads();
  // Arms or disarms it, by its mask of signals.
  void Check(uint32_t tid, Thread& thread);
  void Disarm(Thread& thread);
  void TryRing(uint32_t tid, Thread& thread);
  void GiveUpRing(uint32_t tid, Thread& thread);

  int64_t interval_ns_;
  bool times_the_kernel_;
  bool wants_events_;
  size_t free_rings_;
  common::FileDescriptor tasks_;
  std::map<uint32_t, Thread> threads_;
  std::vector<int> free_places_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_THREAD_TIMERS_H_
