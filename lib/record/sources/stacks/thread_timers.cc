// Finds the program's threads by polling /proc/self/task, and "arms" each for
// CPU sampling: gives it a POSIX CPU timer, a perf event or both. A thread that
// blocks the sampling signal is disarmed. A busy thread with small stacks is
// switched from signals to a perf ring buffer, which is cheaper. "Kernel time"
// here is CPU time in the Linux kernel.
#include "record/sources/stacks/thread_timers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/clock/ticks.h"
#include "common/os/proc_file.h"
#include "record/recorder/internal_thread.h"
#include "record/sources/stacks/snapshots.h"

namespace gpuprof::stacks {
namespace {

using common::NowNs;

// Whether Linux delays a CPU timer's signal until the thread returns to user
// mode. In older versions, a timer that expired in a system call signalled at
// once, and so could interrupt the call.
bool TimerSignalsAreDeferred() {
#ifdef __x86_64__
  constexpr std::pair<int, int> kMinVersion = {5, 10};
#else
  constexpr std::pair<int, int> kMinVersion = {5, 16};
#endif
  utsname system = {};
  uname(&system);
  const std::vector<absl::string_view> parts =
      absl::StrSplit(system.release, absl::ByAnyChar(".-"));
  std::pair<int, int> version;
  return parts.size() > 1 && absl::SimpleAtoi(parts[0], &version.first) &&
         absl::SimpleAtoi(parts[1], &version.second) && version >= kMinVersion;
}

// Returns the period of the scheduler tick. CPU timers expire only at a tick.
int64_t TickNs() {
  timespec tick = {};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

// Returns the rest of the line after `key` in a /proc status file, or "".
absl::string_view FindField(absl::string_view status, absl::string_view key) {
  const size_t start = status.find(key);
  if (start == absl::string_view::npos) return "";
  status.remove_prefix(start + key.size());
  return status.substr(0, status.find('\n'));
}

// Whether the thread runs without a seccomp filter. Such a filter may kill the
// process for calling perf_event_open.
bool CanUsePerfEvents() {
  return FindField(common::ReadProcFile("/proc/thread-self/status"),
                   "\nSeccomp:\t") == "0";
}

}  // namespace

ThreadTimers::ThreadTimers(int64_t interval_ns)
    : interval_ns_(interval_ns),
      can_time_kernel_(TimerSignalsAreDeferred()),
      use_events_(interval_ns < TickNs() && CanUsePerfEvents()),
      // A ring buffer must hold the samples of several polling periods, which
      // it does not at intervals below 1 ms.
      free_rings_(interval_ns < 1'000'000 ? 0 : PerfEvent::MaxRings()),
      free_indices_(kMaxThreads) {
  std::iota(free_indices_.begin(), free_indices_.end(), 0);
}

ThreadTimers::~ThreadTimers() {
  for (auto& [tid, thread] : threads_) Disarm(thread);
}

std::vector<uint32_t> ThreadTimers::ListThreads() {
  if (!tasks_.is_valid()) {
    tasks_ = common::FileDescriptor(
        open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  lseek(tasks_.number(), 0, SEEK_SET);
  std::vector<uint32_t> tids;
  alignas(dirent64) std::array<char, 4096> entries = {};
  for (int64_t size = 0;
       (size = syscall(SYS_getdents64, tasks_.number(), entries.data(),
                       entries.size())) > 0;) {
    for (int64_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      if (uint32_t tid = 0; absl::SimpleAtoi(entry->d_name, &tid)) {
        tids.push_back(tid);
      }
      offset += entry->d_reclen;
    }
  }
  absl::c_sort(tids);
  return tids;
}

void ThreadTimers::Check(uint32_t tid, Thread& thread) {
  constexpr int64_t kMaxBackoffNs = 1'000'000'000;
  const std::string status =
      common::ReadProcFile(absl::StrCat("/proc/self/task/", tid, "/status"));
  if (!status.empty()) thread.name = std::string(FindField(status, "Name:\t"));
  thread.is_own =
      absl::StartsWith(thread.name, recorder::kInternalThreadPrefix);
  // Check again with exponential backoff, because a new thread blocks all
  // signals briefly and any thread may block them later. A blocked signal would
  // stay pending until the program's sigwait or ppoll receives it.
  thread.next_check_ns = NowNs() + thread.backoff_ns;
  thread.backoff_ns =
      std::min(2 * thread.backoff_ns + 1'000'000, kMaxBackoffNs);
  uint64_t mask = 0;
  // gpuprof's own threads, and threads whose mask cannot be read, are treated
  // as blocking the signal, and so are not armed.
  const bool is_blocked =
      thread.is_own ||
      !absl::SimpleHexAtoi(FindField(status, "\nSigBlk:\t"), &mask) ||
      (mask >> (kSignal - 1) & 1) != 0;
  const bool armed = thread.timer >= 0 || thread.event != nullptr;
  // Disarm only after two checks in a row, because the signal is also blocked
  // while the thread is in the sampling handler.
  const bool was_blocked = std::exchange(thread.was_blocked, is_blocked);
  if (is_blocked && armed && was_blocked) Disarm(thread);
  // Newly blocked, so make the second check at the next Update.
  if (is_blocked && !was_blocked) thread.next_check_ns = thread.backoff_ns = 0;
  if (is_blocked || armed) return;
  if (use_events_ && !free_indices_.empty()) {
    thread.event = PerfEvent::WithSignal(tid, interval_ns_);
  }
  if (thread.event == nullptr) {
    thread.timer = StartTimer(
        tid, can_time_kernel_ ? CpuClock::kExact : CpuClock::kUserTicks,
        kSoleTimer, interval_ns_);
  } else if (can_time_kernel_) {
    // The perf event samples user mode, and this timer adds the kernel time.
    thread.index = free_indices_.back();
    free_indices_.pop_back();
    ResetKernelTime(thread.index, tid);
    thread.timer =
        StartTimer(tid, CpuClock::kTicks, thread.index, interval_ns_);
  }
}

void ThreadTimers::Disarm(Thread& thread) {
  if (thread.timer >= 0) syscall(SYS_timer_delete, thread.timer);
  if (thread.event != nullptr && thread.event->has_ring()) ++free_rings_;
  if (thread.index >= 0) free_indices_.push_back(thread.index);
  thread.timer = thread.index = -1;
  thread.event = nullptr;
}

void ThreadTimers::OnSample(uint32_t tid, int64_t cpu_ns, bool fits_ring) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  if (thread.index >= 0) CountAsSampled(thread.index, cpu_ns);
  thread.fit_streak = fits_ring ? thread.fit_streak + 1 : 0;
  thread.outgrew_ring |= !fits_ring;
}

uint64_t ThreadTimers::DrainRings(
    absl::FunctionRef<void(const Snapshot&)> visit) {
  uint64_t total_lost = 0;
  for (auto& [tid, thread] : threads_) {
    if (thread.event == nullptr) continue;
    if (thread.event->has_ring()) {
      const uint64_t lost = thread.event->DrainRing(visit);
      total_lost += lost;
      if (lost != 0 || thread.outgrew_ring) SwitchToSignals(tid, thread);
    } else if (free_rings_ > 0 && thread.fit_streak >= thread.ring_threshold) {
      TrySwitchToRing(tid, thread);
    }
  }
  return total_lost;
}

void ThreadTimers::TrySwitchToRing(uint32_t tid, Thread& thread) {
  // Back off, so that a thread that keeps losing its ring buffer, or is refused
  // one, soon stops trying.
  thread.ring_threshold *= 16;
  thread.fit_streak = 0;
  thread.outgrew_ring = false;
  if (auto ring = PerfEvent::WithRing(tid, interval_ns_)) {
    thread.event = std::move(ring);
    --free_rings_;
  }
}

void ThreadTimers::SwitchToSignals(uint32_t tid, Thread& thread) {
  if (auto event = PerfEvent::WithSignal(tid, interval_ns_)) {
    thread.event = std::move(event);
    thread.fit_streak = 0;
    ++free_rings_;
  }
}

bool ThreadTimers::Update() {
  const std::vector<uint32_t> tids = ListThreads();
  bool changed = false;
  for (auto it = threads_.begin(); it != threads_.end();) {
    const bool has_exited = !absl::c_binary_search(tids, it->first);
    if (has_exited) Disarm(it->second);
    it = has_exited ? threads_.erase(it) : std::next(it);
    changed |= has_exited;
  }
  const int64_t now_ns = NowNs();
  for (const uint32_t tid : tids) {
    const auto [entry, added] = threads_.try_emplace(tid);
    Thread& thread = entry->second;
    if (!thread.is_own && thread.next_check_ns <= now_ns) Check(tid, thread);
    changed |= added;
  }
  return changed;
}

int64_t ThreadTimers::ProgramCpuNs() const {
  int64_t ns = NowNs(CLOCK_PROCESS_CPUTIME_ID);
  for (const auto& [tid, thread] : threads_) {
    if (thread.is_own) ns -= NowNs(CpuClockId(tid, CpuClock::kExact));
  }
  return ns;
}

}  // namespace gpuprof::stacks
