#include "record/sources/stacks/thread_timers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <numeric>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/proc_file.h"
#include "common/clock/ticks.h"
#include "record/recorder/own_thread.h"
#include "record/sources/stacks/snapshots.h"

namespace gpuprof::stacks {
namespace {

// Before then, a timer that ran out in a system call signalled at once.
bool TimersWaitForTheReturn() {
#ifdef __x86_64__
  constexpr std::pair<int, int> kFirstLinux = {5, 10};
#else
  constexpr std::pair<int, int> kFirstLinux = {5, 16};
#endif
  utsname system = {};
  uname(&system);
  const std::vector<absl::string_view> parts =
      absl::StrSplit(system.release, absl::ByAnyChar(".-"));
  std::pair<int, int> version;
  return parts.size() > 1 && absl::SimpleAtoi(parts[0], &version.first) &&
         absl::SimpleAtoi(parts[1], &version.second) && version >= kFirstLinux;
}

// The scheduler's tick, at which alone a timer of CPU time can run out.
int64_t TickNs() {
  timespec tick = {};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

absl::string_view FieldIn(absl::string_view status, absl::string_view key) {
  const size_t start = status.find(key);
  if (start == absl::string_view::npos) return "";
  status.remove_prefix(start + key.size());
  return status.substr(0, status.find('\n'));
}

// A filter may kill the process for a call that it does not expect.
bool MayAskForEvents() {
  return FieldIn(common::ReadProcFile("/proc/thread-self/status"),
                 "\nSeccomp:\t") == "0";
}

}  // namespace

ThreadTimers::ThreadTimers(int64_t interval_ns)
    : interval_ns_(interval_ns),
      times_the_kernel_(TimersWaitForTheReturn()),
      wants_events_(interval_ns < TickNs() && MayAskForEvents()),
      // A ring must outlast several rounds of its reader.
      free_rings_(interval_ns < 1'000'000 ? 0 : PerfEvent::MostRings()),
      free_places_(kMaxThreads) {
  std::iota(free_places_.begin(), free_places_.end(), 0);
}

ThreadTimers::~ThreadTimers() {
  for (auto& [tid, thread] : threads_) Disarm(thread);
}

std::vector<uint32_t> ThreadTimers::ListThreads() {
  if (!tasks_.intact()) {
    tasks_ = common::FileDescriptor(
        open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  lseek(tasks_.number(), 0, SEEK_SET);
  std::vector<uint32_t> tids;
  alignas(dirent64) std::array<char, 4096> entries = {};
  for (int64_t size = 0;
       (size = syscall(SYS_getdents64, tasks_.number(), entries.data(),
                       entries.size())) > 0;) {
    for (int64_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      if (uint32_t tid = 0; absl::SimpleAtoi(entry->d_name, &tid)) {
        tids.push_back(tid);
      }
      at += entry->d_reclen;
    }
  }
  absl::c_sort(tids);
  return tids;
}

void ThreadTimers::Check(uint32_t tid, Thread& thread) {
  constexpr int64_t kMaxPatienceNs = 1'000'000'000;
  const std::string status =
      common::ReadProcFile(absl::StrCat("/proc/self/task/", tid, "/status"));
  if (!status.empty()) thread.name = std::string(FieldIn(status, "Name:\t"));
  thread.is_own = absl::StartsWith(thread.name, recorder::kOwnThreadPrefix);
  // A new thread blocks all signals for a moment, and any may begin to later.
  // The signal would then wait for a sigwait or ppoll.
  thread.try_at_ns = common::NowNs() + thread.patience_ns;
  thread.patience_ns =
      std::min(2 * thread.patience_ns + 1'000'000, kMaxPatienceNs);
  uint64_t blocked = 0;
  const bool refuses =
      thread.is_own ||
      !absl::SimpleHexAtoi(FieldIn(status, "\nSigBlk:\t"), &blocked) ||
      (blocked >> (kSignal - 1) & 1) != 0;
  const bool armed = thread.timer >= 0 || thread.event != nullptr;
  // It may be in the handler just now.
  const bool refused_before = std::exchange(thread.refused, refuses);
  if (refuses && armed && refused_before) Disarm(thread);
  if (refuses && !refused_before) thread.try_at_ns = thread.patience_ns = 0;
  if (refuses || armed) return;
  if (wants_events_ && !free_places_.empty()) {
    thread.event = PerfEvent::Signalling(tid, interval_ns_);
  }
  if (thread.event == nullptr) {
    thread.timer = StartTimer(
        tid, times_the_kernel_ ? CpuTime::kExact : CpuTime::kUserTicks,
        kAllTime, interval_ns_);
  } else if (times_the_kernel_) {
    thread.place = free_places_.back();
    free_places_.pop_back();
    CountKernelTimeFromNow(thread.place, tid);
    thread.timer = StartTimer(tid, CpuTime::kTicks, thread.place, interval_ns_);
  }
}

void ThreadTimers::Disarm(Thread& thread) {
  if (thread.timer >= 0) syscall(SYS_timer_delete, thread.timer);
  if (thread.event != nullptr && thread.event->has_ring()) ++free_rings_;
  if (thread.place >= 0) free_places_.push_back(thread.place);
  thread.timer = thread.place = -1;
  thread.event = nullptr;
}

void ThreadTimers::NoteSample(uint32_t tid, int64_t cpu_ns, bool fits_ring) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  if (thread.place >= 0) CountAsSampled(thread.place, cpu_ns);
  thread.fitting_stacks = fits_ring ? thread.fitting_stacks + 1 : 0;
  thread.outgrew_ring |= !fits_ring;
}

uint64_t ThreadTimers::TakeRings(
    absl::FunctionRef<void(const Snapshot&)> take) {
  uint64_t all_lost = 0;
  for (auto& [tid, thread] : threads_) {
    if (thread.event == nullptr) continue;
    if (thread.event->has_ring()) {
      const uint64_t lost = thread.event->TakeRing(take);
      all_lost += lost;
      if (lost != 0 || thread.outgrew_ring) GiveUpRing(tid, thread);
    } else if (free_rings_ > 0 &&
               thread.fitting_stacks >= thread.stacks_for_ring) {
      TryRing(tid, thread);
    }
  }
  return all_lost;
}

void ThreadTimers::TryRing(uint32_t tid, Thread& thread) {
  // So one that keeps losing its ring, or is refused, soon asks no more.
  thread.stacks_for_ring *= 16;
  thread.fitting_stacks = 0;
  thread.outgrew_ring = false;
  if (auto ring = PerfEvent::WithRing(tid, interval_ns_)) {
    thread.event = std::move(ring);
    --free_rings_;
  }
}

void ThreadTimers::GiveUpRing(uint32_t tid, Thread& thread) {
  if (auto signalling = PerfEvent::Signalling(tid, interval_ns_)) {
    thread.event = std::move(signalling);
    thread.fitting_stacks = 0;
    ++free_rings_;
  }
}

bool ThreadTimers::Update() {
  const std::vector<uint32_t> tids = ListThreads();
  bool changed = false;
  for (auto known = threads_.begin(); known != threads_.end();) {
    if (absl::c_binary_search(tids, known->first)) {
      ++known;
      continue;
    }
    Disarm(known->second);
    known = threads_.erase(known);
    changed = true;
  }
  const int64_t now_ns = common::NowNs();
  for (const uint32_t tid : tids) {
    const auto [entry, added] = threads_.try_emplace(tid);
    Thread& thread = entry->second;
    if (!thread.is_own && thread.try_at_ns <= now_ns) Check(tid, thread);
    changed |= added;
  }
  return changed;
}

int64_t ThreadTimers::CpuNsOfProgram() const {
  int64_t ns = common::NowNs(CLOCK_PROCESS_CPUTIME_ID);
  for (const auto& [tid, thread] : threads_) {
    if (thread.is_own) ns -= common::NowNs(ClockOf(tid, CpuTime::kExact));
  }
  return ns;
}

}  // namespace gpuprof::stacks
