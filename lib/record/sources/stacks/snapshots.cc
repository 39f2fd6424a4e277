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
#include "record/preload/hooks.h"
#include "record/sources/stacks/kernel_share.h"
#include "record/sources/stacks/memory.h"

// Null unless libgpuprof_preload.so is there.
#pragma weak gpuprof_preload_keep_open

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __libc_stack_end;

namespace gpuprof::stacks {
namespace {

using common::NowNs;

constexpr size_t kMaxSlots = 1024;
enum class Slot : uint8_t { kFree, kFilling, kFull };

// A thread's clocks, as last read.
struct KernelTime {
  std::atomic<int64_t> ticks_ns;
  std::atomic<int64_t> user_ticks_ns;
  std::atomic<int64_t> exact_ns;
  std::atomic<int64_t> uncounted_ns;  // In the kernel, short of an interval.
  std::atomic<int64_t> unsampled_ns;  // Of all its time.
};

// Never unmapped, since a handler may still be running.
constinit std::atomic<Snapshot*> snapshots = nullptr;
constinit std::atomic<size_t> slot_count = 0;
constinit std::array<std::atomic<Slot>, kMaxSlots> slots = {};
constinit std::atomic<int64_t> interval = 1;
constinit std::atomic<uint64_t> without_room = 0;
constinit std::array<KernelTime, kMaxThreads> kernel_times = {};
constinit pid_t process_of_slots = 0;
constinit struct sigaction of_program = {};

constexpr int kInForkedChild = -2;
// In memory that forked children share.
constinit std::atomic<bool>* child_worked = nullptr;
constinit int timer_of_child = -1;

// One that goes on to exec loses the timer.
void WatchForkedChild() {
  constexpr int64_t kWorthTellingNs = 100'000'000;
  const int error = errno;
  timer_of_child = -1;
  if (HandlerIsInstalled()) {
    timer_of_child = StartTimer(syscall(SYS_gettid), CpuTime::kUserTicks,
                                kInForkedChild, kWorthTellingNs);
  }
  errno = error;
}

void KeepOpen(int number) {
  if (gpuprof_preload_keep_open != nullptr) gpuprof_preload_keep_open(number);
}

// Returns the thread's time in the kernel since the last call.
int64_t TakeKernelNs(KernelTime& known, uint32_t tid) {
  const auto grow = [tid](std::atomic<int64_t>& last_ns, CpuTime clock) {
    const int64_t now_ns = NowNs(ClockOf(tid, clock));
    return now_ns - last_ns.exchange(now_ns);
  };
  const ClockGrowth growth = {grow(known.ticks_ns, CpuTime::kTicks),
                              grow(known.user_ticks_ns, CpuTime::kUserTicks),
                              grow(known.exact_ns, CpuTime::kExact)};
  const int64_t unsampled_ns = known.unsampled_ns += growth.exact_ns;
  // Samples can run ahead of the clock, and that must not add up for weeks.
  if (unsampled_ns < 0) known.unsampled_ns -= unsampled_ns;
  return KernelNsIn(growth, unsampled_ns);
}

int64_t IntervalsOf(const siginfo_t& info) {
  if (info.si_code == POLL_IN) return 1;
  if (info.si_code != SI_TIMER) return 0;
  const int place = info.si_value.sival_int;
  if (place == kInForkedChild) {
    *child_worked = true;
    syscall(SYS_timer_delete, std::exchange(timer_of_child, -1));
    return 0;
  }
  if (place == kAllTime) return 1 + int64_t{info.si_overrun};
  KernelTime& known = kernel_times[place % kMaxThreads];
  const int64_t ns = known.uncounted_ns + TakeKernelNs(known, 0);
  known.uncounted_ns = ns % interval;
  return ns / interval;
}

// A sanitizer would object to a read of other functions' variables.
[[gnu::no_sanitize("address", "thread")]] void CopyStack(Snapshot& out) {
  const uint64_t from = out.registers.values[kStackPointer] - kRedZoneBytes;
  out.stack_address = from;
  const uint64_t size = reinterpret_cast<uint64_t>(__libc_stack_end) - from;
  if (size > sizeof(out.stack) || from % sizeof(uint64_t) != 0) {
    out.stack_bytes =
        CopyOwnMemory(out.tid, from, out.stack.data(), sizeof(out.stack));
    return;
  }
  // Only the main thread's stack is known to be there, which saves a system
  // call.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* words = reinterpret_cast<const volatile uint64_t*>(from);
  for (size_t i = 0; i < size / sizeof(uint64_t); ++i) out.stack[i] = words[i];
  out.stack_bytes = size;
}

void Capture(const ucontext_t& context, uint32_t count) {
  for (size_t i = 0; i < slot_count; ++i) {
    Slot expected = Slot::kFree;
    if (slots[i] != expected ||
        !slots[i].compare_exchange_strong(expected, Slot::kFilling)) {
      continue;
    }
    Snapshot& out = snapshots.load()[i];
    out.time_ns = NowNs();
    out.tid = syscall(SYS_gettid);
    out.count = count;
    out.registers = Registers::Of(context);
    CopyStack(out);
    slots[i] = Slot::kFull;
    return;
  }
  without_room += count;
}

void OnSignal(int /*number*/, siginfo_t* info, void* context) {
  const int error = errno;
  if (const int64_t count = IntervalsOf(*info); count > 0) {
    Capture(*static_cast<const ucontext_t*>(context), count);
  }
  errno = error;
}

bool MapSlots() {
  if (snapshots != nullptr) return true;
  const size_t count =
      std::clamp<size_t>(32 * sysconf(_SC_NPROCESSORS_ONLN), 128, kMaxSlots);
  void* memory = mmap(nullptr, count * sizeof(Snapshot), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || shared == MAP_FAILED) return false;
  child_worked = new (shared) std::atomic<bool>(false);
  pthread_atfork(nullptr, nullptr, WatchForkedChild);
  // Most of a slot is never touched.
  madvise(memory, count * sizeof(Snapshot), MADV_NOHUGEPAGE);
  snapshots = static_cast<Snapshot*>(memory);
  slot_count = count;
  return true;
}

}  // namespace

int StartTimer(uint32_t tid, CpuTime clock, int value, int64_t interval_ns) {
  sigevent signal = {};
  signal.sigev_notify = SIGEV_THREAD_ID;
  signal.sigev_signo = kSignal;
  signal.sigev_value.sival_int = value;
  signal._sigev_un._tid = static_cast<pid_t>(tid);
  int timer = -1;
  if (syscall(SYS_timer_create, ClockOf(tid, clock), &signal, &timer) != 0) {
    return -1;
  }
  const timespec period = {interval_ns / 1'000'000'000,
                           interval_ns % 1'000'000'000};
  const itimerspec times = {period, period};
  syscall(SYS_timer_settime, timer, 0, &times, nullptr);
  return timer;
}

absl::Status InstallHandler(int64_t interval_ns) {
  if (!kKnowsRegisters) {
    return absl::UnavailableError("it needs x86-64 or aarch64");
  }
  if (ReadOwnMemory(reinterpret_cast<uintptr_t>(&interval), 1).empty()) {
    return absl::UnavailableError("this system forbids process_vm_readv");
  }
  // A forked child has inherited it.
  if (!HandlerIsInstalled()) sigaction(kSignal, nullptr, &of_program);
  if (of_program.sa_handler != SIG_DFL && of_program.sa_handler != SIG_IGN) {
    return absl::UnavailableError("the program handles SIGURG itself");
  }
  if (!MapSlots()) return absl::UnavailableError("out of memory");
  const bool forked = std::exchange(process_of_slots, getpid()) != getpid();
  for (std::atomic<Slot>& slot : slots) {
    if (forked || slot == Slot::kFull) slot = Slot::kFree;
  }
  if (forked && timer_of_child >= 0) {
    syscall(SYS_timer_delete, std::exchange(timer_of_child, -1));
  }
  without_room = 0;
  interval = interval_ns;
  struct sigaction action = {};
  action.sa_sigaction = OnSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // Another handler could jump out of this one.
  sigfillset(&action.sa_mask);
  sigaction(kSignal, &action, nullptr);
  KeepOpen(kSignal);
  return absl::OkStatus();
}

bool HandlerIsInstalled() {
  struct sigaction action = {};
  return sigaction(kSignal, nullptr, &action) == 0 &&
         action.sa_sigaction == OnSignal;
}

void RemoveHandler() {
  KeepOpen(0);
  if (HandlerIsInstalled()) sigaction(kSignal, &of_program, nullptr);
  madvise(snapshots, slot_count * sizeof(Snapshot), MADV_DONTNEED);
}

size_t RoomForSnapshots() { return slot_count; }

bool ForkedChildWorked() { return child_worked->exchange(false); }

void CountKernelTimeFromNow(int place, uint32_t tid) {
  TakeKernelNs(kernel_times[place], tid);
  kernel_times[place].uncounted_ns = 0;
  kernel_times[place].unsampled_ns = 0;
}

void CountAsSampled(int place, int64_t cpu_ns) {
  kernel_times[place].unsampled_ns -= cpu_ns;
}

uint64_t TakeSnapshots(absl::FunctionRef<void(const Snapshot&)> take) {
  for (size_t i = 0; i < slot_count; ++i) {
    if (slots[i] != Slot::kFull) continue;
    take(snapshots.load()[i]);
    slots[i] = Slot::kFree;
  }
  return without_room.exchange(0);
}

}  // namespace gpuprof::stacks
