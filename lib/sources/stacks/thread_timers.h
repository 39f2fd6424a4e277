// Has each of the program's threads signalled after every interval of its own
// CPU time. A signal comes only while the thread runs its own code, and so
// interrupts no system call.
#ifndef GPUPROF_LIB_SOURCES_STACKS_THREAD_TIMERS_H_
#define GPUPROF_LIB_SOURCES_STACKS_THREAD_TIMERS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "recorder/descriptor.h"

namespace gpuprof::stacks {

class ThreadTimers {
 public:
  explicit ThreadTimers(int64_t interval_ns);
  ThreadTimers(const ThreadTimers&) = delete;
  ThreadTimers& operator=(const ThreadTimers&) = delete;
  ~ThreadTimers();

  // Looks for threads that have begun or ended. Returns whether any have.
  bool Update();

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
    void* event = nullptr;  // The page that keeps its perf event alive.
  };

  std::vector<uint32_t> ListThreads();
  // Arms or disarms it, by its mask of signals.
  void Check(uint32_t tid, Thread& thread);
  void Disarm(Thread& thread);

  int64_t interval_ns_;
  bool times_the_kernel_;
  bool wants_events_;
  recorder::Descriptor tasks_;
  std::map<uint32_t, Thread> threads_;
  std::vector<int> free_places_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_SOURCES_STACKS_THREAD_TIMERS_H_
