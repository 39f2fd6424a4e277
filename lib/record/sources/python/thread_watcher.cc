// A thread whose CPU time has not changed is still where it was, so only the
// stacks of the others are read.
#include "record/sources/python/thread_watcher.h"

#include <algorithm>
#include <utility>

#include "common/clock/ticks.h"
#include "common/os/thread_id.h"
#include "record/sources/stacks/snapshots.h"

namespace gpuprof::python {
namespace {

using common::NowNs;

// A thread that runs at one place for this long counts as staying there, as
// when it spins in a CUDA call. The samples of such a thread begin at this
// length, and double up to kMaxSampleNs.
constexpr int64_t kStayNs = 1'000'000'000;
constexpr int64_t kMaxSampleNs = 60 * kStayNs;

void PassOn(ThreadSample& sample, std::vector<ThreadSample>& out) {
  if (sample.wall_ns > 0 && !sample.stack.empty()) out.push_back(sample);
  sample.wall_ns = 0;
}

}  // namespace

ThreadWatcher::ThreadWatcher(const Interpreter& python)
    : python_(python), codes_(python), observed_ns_(NowNs()) {}

// The thread goes on running, so a read can find frames that do not fit
// together.
Stack ThreadWatcher::ReadStack(uint64_t thread_state) {
  constexpr int kAttempts = 4;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    memory_->Reset(common::ThisThreadId());
    if (!python_.ReadStack(thread_state, *memory_, *raw_)) continue;
    Stack stack = codes_.Resolve(*raw_);
    if (stack.size() == raw_->size) return stack;
  }
  return {};
}

void ThreadWatcher::ObserveThread(const Interpreter::Thread& next,
                                  absl::Span<const Interpreter::Thread> all,
                                  int64_t wall_ns,
                                  std::vector<ThreadSample>& out) {
  Thread& thread = threads_[next.state];
  ThreadSample& latest = thread.latest;
  thread.round = round_;
  const int64_t cpu_ns =
      NowNs(stacks::CpuClockId(next.tid, stacks::CpuClock::kExact));
  const int64_t used_ns = cpu_ns - std::exchange(thread.cpu_ns, cpu_ns);
  if (used_ns != 0 || latest.tid != next.tid) {
    ThreadSample now = {next.tid, NowNs(), wall_ns, ReadStack(next.state)};
    if (const auto holder = all.size() > 1 ? python_.GilHolderFor(next.tid, all)
                                           : std::nullopt) {
      const Stack stack = ReadStack(holder->state);
      now.gil_holder = stack.empty() ? "" : OwnLineOf(stack);
    }
    const bool is_same =
        now.tid == latest.tid && now.gil_holder == latest.gil_holder &&
        std::ranges::equal(now.stack, latest.stack, {},
                           &stacks::Address::python, &stacks::Address::python);
    if (!is_same || thread.unchanged_ns < kStayNs) {
      thread.unchanged_ns = is_same ? thread.unchanged_ns + wall_ns : 0;
      PassOn(latest, out);
      return PassOn(latest = std::move(now), out);
    }
  }
  latest.time_ns = NowNs();
  latest.wall_ns += wall_ns;
  thread.unchanged_ns += wall_ns;
  if (latest.wall_ns >=
      std::clamp(thread.unchanged_ns / 2, kStayNs, kMaxSampleNs)) {
    PassOn(latest, out);
  }
}

void ThreadWatcher::Observe(std::vector<ThreadSample>& out) {
  const int64_t now_ns = NowNs();
  const int64_t wall_ns =
      std::max<int64_t>(now_ns - std::exchange(observed_ns_, now_ns), 1);
  ++round_;
  codes_.BeginBatch();
  const std::vector<Interpreter::Thread> all = python_.Threads();
  for (const Interpreter::Thread& thread : all) {
    ObserveThread(thread, all, wall_ns, out);
  }
  for (auto it = threads_.begin(); it != threads_.end();) {
    const bool has_ended = it->second.round != round_;
    if (has_ended) PassOn(it->second.latest, out);
    it = has_ended ? threads_.erase(it) : std::next(it);
  }
}

void ThreadWatcher::Flush(std::vector<ThreadSample>& out) {
  for (auto& [state, thread] : threads_) PassOn(thread.latest, out);
}

}  // namespace gpuprof::python
