// The CPU sampler's signal handler, and the POSIX CPU timers that trigger it.
// The handler takes a snapshot: it copies the interrupted thread's registers
// and stack into one of a fixed number of preallocated slots, without locks.
// The sampler thread (sample_source.cc) later unwinds the snapshots and frees
// the slots.
#include "record/sources/stacks/snapshots.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>
#include <utility>

#include "common/clock/ticks.h"
#include "common/os/thread_id.h"
#include "record/preload/hooks.h"
#include "record/sources/stacks/kernel_time.h"
#include "record/sources/stacks/memory.h"

// Null unless libgpuprof_preload.so is loaded.
#pragma weak gpuprof_preload_keep_unblocked

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __libc_stack_end;

namespace gpuprof::stacks {
namespace {

using common::NowNs;

constexpr size_t kMaxSlots = 1024;
enum class SlotState : uint8_t { kFree, kFilling, kFull };

// The state for estimating one thread's kernel time, which is its CPU time in
// the Linux kernel (see kernel_time.h). The first three fields are the latest
// readings of the thread's CPU-time clocks.
struct KernelTime {
  std::atomic<int64_t> ticks_ns;
  std::atomic<int64_t> user_ticks_ns;
  std::atomic<int64_t> exact_ns;
  // Kernel time that does not yet add up to a whole interval.
  std::atomic<int64_t> remainder_ns;
  // User and kernel time that has no samples yet.
  std::atomic<int64_t> unsampled_ns;
};

// Never unmapped, because a signal handler may still be running.
constinit std::atomic<Snapshot*> snapshots = nullptr;
constinit std::atomic<size_t> slot_count = 0;
constinit std::array<std::atomic<SlotState>, kMaxSlots> slots = {};
constinit std::atomic<int64_t> interval = 1;
constinit std::atomic<uint64_t> dropped_count = 0;
constinit std::array<KernelTime, kMaxThreads> kernel_times = {};
// The process that last called InstallHandler. Differs from getpid() after a
// fork.
constinit pid_t slots_pid = 0;
constinit struct sigaction saved_action = {};

// The sigev_value of the timer that detects CPU use in a forked child.
constexpr int kInForkedChild = -2;
// Points into memory that is shared with forked children.
constinit std::atomic<bool>* child_used_cpu = nullptr;
constinit int child_timer = -1;

// The atfork child handler. Starts a timer that fires once the child has used
// 100 ms of CPU time, so that the parent can warn that the child was not
// sampled. exec deletes the timer, so a child that only starts another program
// causes no warning.
void WatchForkedChild() {
  constexpr int64_t kWarnThresholdNs = 100'000'000;
  const int error = errno;
  child_timer = -1;
  if (HandlerIsInstalled()) {
    child_timer = StartTimer(common::ThisThreadId(), CpuClock::kUserTicks,
                             kInForkedChild, kWarnThresholdNs);
  }
  errno = error;
}

// Tells libgpuprof_preload.so to keep signal `number` unblocked when the
// program blocks all signals. Passing zero turns that off.
void KeepUnblocked(int number) {
  if (gpuprof_preload_keep_unblocked != nullptr) {
    gpuprof_preload_keep_unblocked(number);
  }
}

// Returns the thread's time in the kernel since the last call.
int64_t TakeKernelNs(KernelTime& state, uint32_t tid) {
  const auto delta = [tid](std::atomic<int64_t>& last_ns, CpuClock clock) {
    const int64_t now_ns = NowNs(CpuClockId(tid, clock));
    return now_ns - last_ns.exchange(now_ns);
  };
  const ClockDeltas deltas = {delta(state.ticks_ns, CpuClock::kTicks),
                              delta(state.user_ticks_ns, CpuClock::kUserTicks),
                              delta(state.exact_ns, CpuClock::kExact)};
  const int64_t unsampled_ns = state.unsampled_ns += deltas.exact_ns;
  // Samples can add up to more than the CPU time that the thread has used,
  // which makes `unsampled_ns` negative. Clamp it at zero, so that the deficit
  // does not accumulate in a long run.
  if (unsampled_ns < 0) state.unsampled_ns -= unsampled_ns;
  return EstimateKernelNs(deltas, unsampled_ns);
}

// Returns how many sampling intervals a signal represents, which may be zero.
int64_t CountIntervals(const siginfo_t& info) {
  if (info.si_code == POLL_IN) return 1;  // From a perf event.
  if (info.si_code != SI_TIMER) return 0;
  const int index = info.si_value.sival_int;
  if (index == kInForkedChild) {
    *child_used_cpu = true;
    syscall(SYS_timer_delete, std::exchange(child_timer, -1));
    return 0;
  }
  // si_overrun counts the expirations that got no signal of their own.
  if (index == kSoleTimer) return 1 + int64_t{info.si_overrun};
  // The timer of a thread that also has a perf event. Only whole intervals of
  // kernel time count, and the rest carries over to the next signal.
  KernelTime& state = kernel_times[index % kMaxThreads];
  const int64_t ns = state.remainder_ns + TakeKernelNs(state, 0);
  state.remainder_ns = ns % interval;
  return ns / interval;
}

// Sanitizers would report the reads of other functions' stack variables.
[[gnu::no_sanitize("address", "thread")]] void CopyStack(Snapshot& out) {
  const uint64_t from = out.registers.values[kStackPointer] - kRedZoneBytes;
  out.stack_address = from;
  const uint64_t size = reinterpret_cast<uint64_t>(__libc_stack_end) - from;
  // __libc_stack_end is the end of the main thread's stack. On any other
  // thread's stack, `size` is huge or has wrapped around. The copy may then run
  // into unmapped memory, so it needs the system call.
  if (size > sizeof(out.stack) || from % sizeof(uint64_t) != 0) {
    out.stack_bytes =
        CopyOwnMemory(out.tid, from, out.stack.data(), sizeof(out.stack));
    return;
  }
  // This is the main thread's stack, the only one whose end is known. Copying
  // it directly saves a system call.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* words = reinterpret_cast<const volatile uint64_t*>(from);
  for (size_t i = 0; i < size / sizeof(uint64_t); ++i) out.stack[i] = words[i];
  out.stack_bytes = size;
}

// Python's frames are on the heap, and change as soon as the thread goes on.
void CopyPythonStack(Snapshot& out) {
  out.python_stack.size = 0;
  const python::Interpreter* python = python::Interpreter::Found();
  const uint64_t state = python == nullptr ? 0 : python->OwnThreadState();
  if (state == 0) return;
  out.python_memory.Reset(
      out.tid,
      {reinterpret_cast<const char*>(out.stack.data()), out.stack_bytes},
      out.stack_address);
  python->ReadStack(state, out.python_memory, out.python_stack);
}

// Takes a snapshot into the first free slot, or counts it as dropped.
void Capture(const ucontext_t& context, uint32_t count) {
  for (size_t i = 0; i < slot_count; ++i) {
    SlotState expected = SlotState::kFree;
    if (slots[i] != expected ||
        !slots[i].compare_exchange_strong(expected, SlotState::kFilling)) {
      continue;
    }
    Snapshot& out = snapshots.load()[i];
    out.time_ns = NowNs();
    out.tid = common::ThisThreadId();
    out.count = count;
    out.registers = Registers::FromContext(context);
    CopyStack(out);
    CopyPythonStack(out);
    slots[i] = SlotState::kFull;
    return;
  }
  dropped_count += count;
}

void OnSignal(int /*number*/, siginfo_t* info, void* context) {
  const int error = errno;
  if (const int64_t count = CountIntervals(*info); count > 0) {
    Capture(*static_cast<const ucontext_t*>(context), count);
  }
  errno = error;
}

// Allocates the snapshot slots, 32 per core within limits, on the first call.
// Returns false if out of memory.
bool MapSlots() {
  if (snapshots != nullptr) return true;
  const size_t count =
      std::clamp<size_t>(32 * sysconf(_SC_NPROCESSORS_ONLN), 128, kMaxSlots);
  void* memory = mmap(nullptr, count * sizeof(Snapshot), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || shared == MAP_FAILED) return false;
  child_used_cpu = new (shared) std::atomic<bool>(false);
  pthread_atfork(nullptr, nullptr, WatchForkedChild);
  // Avoid huge pages, because most of a slot is never touched.
  madvise(memory, count * sizeof(Snapshot), MADV_NOHUGEPAGE);
  snapshots = static_cast<Snapshot*>(memory);
  slot_count = count;
  return true;
}

}  // namespace

int StartTimer(uint32_t tid, CpuClock clock, int value, int64_t interval_ns) {
  sigevent signal = {};
  signal.sigev_notify = SIGEV_THREAD_ID;
  signal.sigev_signo = kSignal;
  signal.sigev_value.sival_int = value;
  signal._sigev_un._tid = static_cast<pid_t>(tid);
  int timer = -1;
  if (syscall(SYS_timer_create, CpuClockId(tid, clock), &signal, &timer) != 0) {
    return -1;
  }
  const timespec period = {interval_ns / 1'000'000'000,
                           interval_ns % 1'000'000'000};
  const itimerspec times = {period, period};
  syscall(SYS_timer_settime, timer, 0, &times, nullptr);
  return timer;
}

absl::Status InstallHandler(int64_t interval_ns) {
  if (!kIsSupportedCpu) {
    return absl::UnavailableError("sampling needs x86-64 or aarch64");
  }
  if (ReadOwnMemory(reinterpret_cast<uintptr_t>(&interval), 1).empty()) {
    return absl::UnavailableError("this system forbids process_vm_readv");
  }
  // Save the program's action, unless this is a forked child that has inherited
  // the sampling handler.
  if (!HandlerIsInstalled()) sigaction(kSignal, nullptr, &saved_action);
  if (saved_action.sa_handler != SIG_DFL &&
      saved_action.sa_handler != SIG_IGN) {
    return absl::UnavailableError("the program handles SIGURG itself");
  }
  if (!MapSlots()) return absl::UnavailableError("out of memory");
  // Discard the snapshots of an earlier recording. A slot that a handler is
  // still filling is left alone, except after a fork, when that thread is gone.
  const bool forked = std::exchange(slots_pid, getpid()) != getpid();
  for (std::atomic<SlotState>& slot : slots) {
    if (forked || slot == SlotState::kFull) slot = SlotState::kFree;
  }
  if (forked && child_timer >= 0) {
    syscall(SYS_timer_delete, std::exchange(child_timer, -1));
  }
  dropped_count = 0;
  interval = interval_ns;
  struct sigaction action = {};
  action.sa_sigaction = OnSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // Block all signals, because a nested handler could longjmp out of this one.
  sigfillset(&action.sa_mask);
  sigaction(kSignal, &action, nullptr);
  KeepUnblocked(kSignal);
  return absl::OkStatus();
}

bool HandlerIsInstalled() {
  struct sigaction action = {};
  return sigaction(kSignal, nullptr, &action) == 0 &&
         action.sa_sigaction == OnSignal;
}

void RemoveHandler() {
  KeepUnblocked(0);
  if (HandlerIsInstalled()) sigaction(kSignal, &saved_action, nullptr);
  // Give the memory back but keep it mapped, for a handler that is still
  // running.
  madvise(snapshots, slot_count * sizeof(Snapshot), MADV_DONTNEED);
}

size_t SnapshotCapacity() { return slot_count; }

bool ForkedChildUsedCpu() { return child_used_cpu->exchange(false); }

void ResetKernelTime(int index, uint32_t tid) {
  TakeKernelNs(kernel_times[index], tid);
  kernel_times[index].remainder_ns = 0;
  kernel_times[index].unsampled_ns = 0;
}

void CountAsSampled(int index, int64_t cpu_ns) {
  kernel_times[index].unsampled_ns -= cpu_ns;
}

uint64_t DrainSnapshots(absl::FunctionRef<void(const Snapshot&)> visit) {
  for (size_t i = 0; i < slot_count; ++i) {
    if (slots[i] != SlotState::kFull) continue;
    visit(snapshots.load()[i]);
    slots[i] = SlotState::kFree;
  }
  return dropped_count.exchange(0);
}

}  // namespace gpuprof::stacks
