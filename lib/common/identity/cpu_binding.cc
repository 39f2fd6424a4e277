// Reads the main thread's CPU affinity with sched_getaffinity, and from
// /proc/self/schedstat its run delay: the time that it has spent waiting for a
// CPU.
#include "common/identity/cpu_binding.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/clock/ticks.h"
#include "common/format/rank_list.h"
#include "common/os/proc_file.h"

namespace gpuprof::common {
namespace {

// When RestartCpuWait() was last called, and the run delay at that time.
constinit std::atomic<int64_t> cpu_wait_start_ns = 0;
constinit std::atomic<int64_t> run_delay_at_start_ns = 0;

// Returns how long the main thread has been runnable without running, or 0 if
// Linux does not report it. This run delay is the second number in
// /proc/PID/schedstat.
int64_t ReadRunDelay() {
  const std::vector<std::string> numbers =
      absl::StrSplit(ReadProcFile("/proc/self/schedstat"), ' ');
  int64_t ns = 0;
  return numbers.size() > 1 && absl::SimpleAtoi(numbers[1], &ns) ? ns : 0;
}

}  // namespace

void RestartCpuWait() {
  run_delay_at_start_ns = ReadRunDelay();
  cpu_wait_start_ns = NowNs();
}

format::CpuBinding ReadCpuBinding() {
  // One cpu_set_t holds 1,024 CPUs, and Linux supports 8,192.
  std::vector<cpu_set_t> mask(8);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  std::vector<uint32_t> cpus;
  if (sched_getaffinity(getpid(), bytes, mask.data()) == 0) {
    const size_t count = CPU_COUNT_S(bytes, mask.data());
    for (uint32_t cpu = 0; cpus.size() < count; ++cpu) {
      if (CPU_ISSET_S(cpu, bytes, mask.data())) cpus.push_back(cpu);
    }
  }
  format::CpuBinding binding = {.cpus = format::RankList::Format(cpus)};
  if (const int64_t delay_ns = ReadRunDelay(); delay_ns != 0) {
    binding.waited_ns = std::max<int64_t>(delay_ns - run_delay_at_start_ns, 0);
    binding.measured_ns = NowNs() - cpu_wait_start_ns;
  }
  return binding;
}

}  // namespace gpuprof::common
