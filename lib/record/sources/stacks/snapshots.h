// The signal handler. It only copies the thread's registers and stack, so it is
// safe inside malloc, dlopen and fork.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_SNAPSHOTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_SNAPSHOTS_H_

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "record/sources/stacks/registers.h"

namespace gpuprof::stacks {

// By default it is ignored, so one that comes after exec or stop() is harmless.
inline constexpr int kSignal = SIGURG;
inline constexpr size_t kMaxThreads = 4096;
// A timer's value, if it alone samples its thread. Else that is the thread's
// place, and the timer counts only its time in the kernel.
inline constexpr int kAllTime = -1;

struct Snapshot {
  int64_t time_ns;
  uint32_t tid;
  uint32_t count;  // The intervals that it stands for.
  Registers registers;
  uint64_t stack_address;
  size_t stack_bytes;
  std::array<uint64_t, size_t{16} << 10> stack;
};

// Linux's numbers for the clocks of a thread's CPU time.
enum class CpuTime : uint8_t { kTicks, kUserTicks, kExact };
inline clockid_t ClockOf(uint32_t tid, CpuTime kind) {
  return static_cast<clockid_t>(~tid << 3 | 4 | static_cast<uint32_t>(kind));
}

// Returns its id, or -1.
int StartTimer(uint32_t tid, CpuTime clock, int value, int64_t interval_ns);

// The rest has one caller at a time.

absl::Status InstallHandler(int64_t interval_ns);
// The program may have put its own in its place.
bool HandlerIsInstalled();
void RemoveHandler();

size_t RoomForSnapshots();

// Whether one has used the CPU without being sampled, since the last time.
bool ForkedChildWorked();

// Before a timer with that place is started.
void CountKernelTimeFromNow(int place, uint32_t tid);
// So that it is not counted again, as time in the kernel.
void CountAsSampled(int place, int64_t cpu_ns);

// Returns how many intervals found no room since the last time.
uint64_t TakeSnapshots(absl::FunctionRef<void(const Snapshot&)> take);

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_SNAPSHOTS_H_
