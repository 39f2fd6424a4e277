// The CPU sampler's signal handler and timers. The handler only copies the
// interrupted thread's registers and stack into a preallocated slot, so it is
// async-signal-safe even inside malloc, dlopen and fork. The sampler thread
// (sample_source.cc) takes the copies with DrainSnapshots and unwinds them.
// ThreadTimers starts the timers.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_SNAPSHOTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_SNAPSHOTS_H_

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "record/sources/python/interpreter.h"
#include "record/sources/stacks/registers.h"

namespace gpuprof::stacks {

// SIGURG is ignored by default, so a signal that arrives after exec or stop()
// is harmless.
inline constexpr int kSignal = SIGURG;
// How many threads can have their kernel time (CPU time in the Linux kernel)
// tracked at once.
inline constexpr size_t kMaxThreads = 4096;
// The sigev_value of a timer that is its thread's only source of samples. If
// the thread also has a perf event, the value is instead the index of its
// kernel-time state (below kMaxThreads), and the timer samples only kernel
// time, which the perf event leaves out (see kernel_time.h).
inline constexpr int kSoleTimer = -1;

// A thread's registers and the top of its stack at one sample.
struct Snapshot {
  int64_t time_ns;
  uint32_t tid;
  // How many sampling intervals the snapshot represents.
  uint32_t count;
  Registers registers;
  // The address from which `stack` was copied.
  uint64_t stack_address;
  size_t stack_bytes;  // How much of `stack` is valid.
  std::array<uint64_t, size_t{16} << 10> stack;
  // The thread's Python frames, if it has any, and the memory to read them
  // with.
  python::RawStack python_stack;
  python::PageReader python_memory;
};

// Linux's per-thread CPU-time clocks: CPUCLOCK_PROF (user + system time) and
// CPUCLOCK_VIRT (user time), which advance at scheduler ticks, and the exact
// CPUCLOCK_SCHED.
enum class CpuClock : uint8_t { kTicks, kUserTicks, kExact };
// Returns the id of a thread's CPU-time clock, encoded as by Linux's
// MAKE_THREAD_CPUCLOCK. A `tid` of zero is the calling thread.
inline clockid_t CpuClockId(uint32_t tid, CpuClock kind) {
  return static_cast<clockid_t>(~tid << 3 | 4 | static_cast<uint32_t>(kind));
}

// Starts a periodic POSIX timer that sends kSignal with `value` to thread
// `tid`. Returns the timer's id, or -1 on failure.
int StartTimer(uint32_t tid, CpuClock clock, int value, int64_t interval_ns);

// The functions below are not thread-safe.

// Fails if the system does not support sampling or the program handles kSignal.
absl::Status InstallHandler(int64_t interval_ns);
// False if the program has replaced the handler with its own.
bool HandlerIsInstalled();
void RemoveHandler();

// Returns how many snapshots can wait for DrainSnapshots.
size_t SnapshotCapacity();

// Whether a forked child, which is not sampled, has used significant CPU time
// since the previous call.
bool ForkedChildUsedCpu();

// Clears the kernel-time state number `index` for use by thread `tid`. Call
// before starting a timer whose value is `index`.
void ResetKernelTime(int index, uint32_t tid);
// Records that `cpu_ns` of the thread's time has samples, so that it is not
// counted a second time as kernel time.
void CountAsSampled(int index, int64_t cpu_ns);

// Calls `visit` for each waiting snapshot and frees its slot. Returns how many
// intervals were dropped since the previous call because no slot was free.
uint64_t DrainSnapshots(absl::FunctionRef<void(const Snapshot&)> visit);

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_SNAPSHOTS_H_
