// Unwinds the snapshots on a thread of its own, which the disk never holds up.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/notice.h"
#include "record/recorder/own_thread.h"
#include "record/sources/sources.h"
#include "record/sources/stacks/snapshots.h"
#include "record/sources/stacks/thread_timers.h"
#include "record/sources/stacks/unwinder.h"

namespace gpuprof::stacks {
namespace {

using format::SourceState;

constexpr int64_t kLongestRoundNs = 20'000'000;
constexpr size_t kMaxWaitingFrames = size_t{1} << 20;

struct Sampled {
  format::StackSample sample;
  std::string thread_name;
  std::vector<Address> stack;
};

class SampleSource final : public recorder::Source {
 public:
  SampleSource(int64_t interval_ns, recorder::SourceOutput& out)
      : out_(out), interval_ns_(interval_ns) {
    thread_ = recorder::OwnThread("stacks", [this] { Run(); });
    // So the caller is sampled from now on. It may hold a lock that a new
    // thread needs.
    constexpr int64_t kMaxWaitNs = 100'000'000;
    armed_.Wait(0, kMaxWaitNs, /*dozing=*/false);
  }
  ~SampleSource() override {
    Stop();
    RemoveHandler();
  }

  void Collect(bool /*flush*/) override {
    std::unique_lock lock(mutex_);
    const Waiting waiting = std::exchange(waiting_, {});
    lock.unlock();
    out_.losses().stack_samples += waiting.dropped;
    if (waiting.status) out_.SetStatus(*waiting.status);
    size_t count = 0;
    for (const Sampled& sampled : waiting.samples) {
      format::RecordChunk& chunk = out_.record_chunk();
      format::StackSample sample = sampled.sample;
      sample.thread_name = chunk.Intern(sampled.thread_name);
      sample.frame = AddStack(sampled.stack, chunk);
      chunk.Add(sample);
      ++count;
      if (count % 256 == 0 || count == waiting.samples.size()) out_.Pause();
    }
  }

  void Finish() override {
    Stop();
    Collect(/*flush=*/true);
  }

 private:
  struct Waiting {
    std::vector<Sampled> samples;
    size_t frames = 0;
    uint64_t dropped = 0;
    std::optional<format::SourceStatus> status;
  };

  void Stop() {
    stop_ = true;
    doorbell_.Ring();
    thread_.Join();
  }

  void Tell(SourceState state, std::string detail) {
    const std::scoped_lock lock(mutex_);
    waiting_.status = {format::kCpuSampleSource, state, std::move(detail)};
  }

  void Run() {
    // With descriptors of its own, it takes no number that the program counts
    // on. Linux has this from 5.9.
    constexpr int kCloseRange = 436;
    constexpr unsigned kUnshare = 2;
    syscall(kCloseRange, 0U, ~0U, kUnshare);
    try {
      ThreadTimers timers(interval_ns_);
      SampleUntilStopped(timers);
    } catch (const std::exception&) {
      Tell(SourceState::kFailed, "out of memory");
    }
  }

  void SampleUntilStopped(ThreadTimers& timers) {
    timers.Update();
    armed_.Ring();
    const size_t cores = std::max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1);
    const int64_t before_ns = timers.CpuNsOfProgram();
    for (bool last = false; !last;) {
      const uint32_t rings = doorbell_.rings();
      last = stop_;
      if (!HandlerIsInstalled()) {
        return Tell(SourceState::kFailed, "the program has taken over SIGURG");
      }
      TakeAll(timers);
      if (last) break;
      // More threads tend to follow a new one.
      const int64_t round_ns = kLongestRoundNs / (timers.Update() ? 4 : 1);
      const auto half_full_ns =
          static_cast<int64_t>(interval_ns_ * RoomForSnapshots() / 2 /
                               std::clamp<size_t>(timers.size(), 1, cores));
      doorbell_.Wait(rings, std::min(round_ns, half_full_ns), /*dozing=*/false);
    }
    WarnOfUnsampled(timers.CpuNsOfProgram() - before_ns);
  }

  void TakeAll(ThreadTimers& timers) {
    unwinder_.BeginBatch();
    const auto take = [&](const Snapshot& snapshot) { Take(snapshot, timers); };
    uint64_t dropped = TakeSnapshots(take);
    dropped += timers.TakeRings(take);
    sampled_ns_ += static_cast<int64_t>(dropped) * interval_ns_;
    const std::scoped_lock lock(mutex_);
    waiting_.dropped += dropped;
  }

  void Take(const Snapshot& snapshot, ThreadTimers& timers) {
    // The last window's end may have wiped it.
    if (snapshot.count == 0 || snapshot.time_ns == 0) return;
    Unwound unwound =
        unwinder_.Unwind(snapshot.registers,
                         {reinterpret_cast<const char*>(snapshot.stack.data()),
                          snapshot.stack_bytes},
                         snapshot.stack_address);
    if (unwound.cut && unwound.in_own_handler) return;
    const int64_t cpu_ns = snapshot.count * interval_ns_;
    timers.NoteSample(
        snapshot.tid, cpu_ns,
        !unwound.cut && unwound.bytes < PerfEvent::kCopiedBytes * 3 / 4);
    sampled_ns_ += cpu_ns;
    const std::scoped_lock lock(mutex_);
    if (waiting_.frames > kMaxWaitingFrames) {
      waiting_.dropped += snapshot.count;
      return;
    }
    waiting_.frames += unwound.stack.size();
    waiting_.samples.push_back({{.span = {snapshot.time_ns},
                                 .tid = snapshot.tid,
                                 .cut = unwound.cut,
                                 .count = snapshot.count,
                                 .cpu_ns = cpu_ns},
                                timers.NameOf(snapshot.tid),
                                std::move(unwound.stack)});
  }

  void WarnOfUnsampled(int64_t used_ns) {
    std::vector<std::string> gaps;
    if (ForkedChildWorked()) {
      gaps.emplace_back(
          "a child that was forked without exec worked unsampled");
    }
    const int64_t missed_ns = used_ns - sampled_ns_;
    if (missed_ns >= std::max(used_ns / 10, 100 * interval_ns_)) {
      // In tens, so that the processes of a job share a warning.
      gaps.push_back(
          absl::StrCat("over ", missed_ns * 10 / (used_ns + 1) * 10,
                       "% of the CPU time has no samples, as that of threads "
                       "that block SIGURG or live for only milliseconds"));
    }
    if (!gaps.empty()) Tell(SourceState::kRecording, absl::StrJoin(gaps, "; "));
  }

  recorder::SourceOutput& out_;
  const int64_t interval_ns_;
  // These two are its thread's.
  Unwinder unwinder_;
  int64_t sampled_ns_ = 0;
  std::atomic<bool> stop_ = false;
  recorder::Doorbell doorbell_;
  recorder::Doorbell armed_;
  std::mutex mutex_;
  Waiting waiting_;
  recorder::OwnThread thread_;
};

}  // namespace
}  // namespace gpuprof::stacks

namespace gpuprof::sources {

Started StartCpuSamples(const Options& options, recorder::SourceOutput& out) {
  using format::SourceState;
  if (!options.sample_cpu) return nullptr;
  const int64_t interval_ns = options.sample_interval.count();
  absl::Status status = stacks::InstallHandler(interval_ns);
  if (status.ok()) {
    try {
      out.SetStatus({format::kCpuSampleSource, SourceState::kRecording, ""});
      return std::make_unique<stacks::SampleSource>(interval_ns, out);
    } catch (const std::system_error&) {
      stacks::RemoveHandler();
      status = absl::UnavailableError("a thread for it was refused");
    }
  }
  const std::string reason(status.message());
  out.SetStatus({format::kCpuSampleSource, SourceState::kUnavailable, reason});
  recorder::NoticeOnce("the CPU is not sampled: " + reason);
  return nullptr;
}

}  // namespace gpuprof::sources
