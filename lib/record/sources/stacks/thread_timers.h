// Gives each of the program's threads a timer, a perf event or both, which take
// a sample after each interval of that thread's CPU time. The sampling signal,
// kSignal, arrives only while the thread runs in user mode, so it never
// interrupts a system call.
//
// A POSIX CPU timer expires only at scheduler ticks. So for a shorter interval,
// a thread gets a perf event for its user time, where the system allows that,
// and a timer for its time in the Linux kernel. Otherwise it gets only a timer.
// To "arm" a thread is to start its timer and perf event.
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

// Used only by the sampler thread (sample_source.cc), which calls Update and
// DrainRings at each poll.
class ThreadTimers {
 public:
  explicit ThreadTimers(int64_t interval_ns);
  ThreadTimers(const ThreadTimers&) = delete;
  ThreadTimers& operator=(const ThreadTimers&) = delete;
  ~ThreadTimers();

  // Arms new threads and forgets threads that have exited. Returns whether the
  // set of threads has changed.
  bool Update();

  // Call for each sample. `fits_ring` says whether its stack would fit in a
  // perf ring buffer's sample. A busy thread with small stacks is switched from
  // signals to a ring buffer, which is cheaper.
  void OnSample(uint32_t tid, int64_t cpu_ns, bool fits_ring);
  // Calls `visit` for each sample in the ring buffers, and switches threads
  // between ring buffers and signals. Returns the number of lost samples.
  uint64_t DrainRings(absl::FunctionRef<void(const Snapshot&)> visit);

  [[nodiscard]] size_t size() const { return threads_.size(); }
  // Returns the thread's name as of its last check, or "".
  [[nodiscard]] std::string NameOf(uint32_t tid) const {
    const auto found = threads_.find(tid);
    return found == threads_.end() ? "" : found->second.name;
  }

  // Returns the CPU time of the process without that of gpuprof's threads,
  // sampled or not. Only differences between two calls are meaningful.
  [[nodiscard]] int64_t ProgramCpuNs() const;

 private:
  struct Thread {
    std::string name;
    bool is_own = false;  // One of gpuprof's threads.
    // Whether the thread could not take kSignal at the last check.
    bool was_blocked = false;
    int64_t next_check_ns = 0;
    int64_t backoff_ns = 0;  // The delay between checks.
    int timer = -1;          // The POSIX timer's id, or -1.
    // The index of the thread's kernel-time state, or -1.
    int index = -1;
    std::unique_ptr<PerfEvent> event;
    // Consecutive samples that would fit in a ring buffer.
    uint64_t fit_streak = 0;
    // The `fit_streak` at which to try a ring buffer.
    uint64_t ring_threshold = 16;
    bool outgrew_ring = false;  // A stack was too large.
  };

  std::vector<uint32_t> ListThreads();
  // Arms or disarms the thread, depending on whether it blocks kSignal.
  void Check(uint32_t tid, Thread& thread);
  void Disarm(Thread& thread);
  void TrySwitchToRing(uint32_t tid, Thread& thread);
  void SwitchToSignals(uint32_t tid, Thread& thread);

  int64_t interval_ns_;
  // Whether timers may also count kernel time. False on older Linux versions,
  // where such a timer's signal could interrupt a system call.
  bool can_time_kernel_;
  bool use_events_;  // Whether to use perf events.
  // How many more threads may get a ring buffer.
  size_t free_rings_;
  common::FileDescriptor tasks_;  // /proc/self/task
  std::map<uint32_t, Thread> threads_;
  // Unused values for Thread::index.
  std::vector<int> free_indices_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_THREAD_TIMERS_H_
