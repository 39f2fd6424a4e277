// Unwinds the snapshots on a thread of its own, which the disk never holds up.
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "recorder/doorbell.h"
#include "recorder/notice.h"
#include "recorder/own_thread.h"
#include "sources/sources.h"
#include "sources/stacks/snapshots.h"
#include "sources/stacks/thread_timers.h"
#include "sources/stacks/unwinder.h"

namespace gpuprof::stacks {
namespace {

using format::SourceState;

constexpr int64_t kBusyRoundNs = 5'000'000;
constexpr int64_t kQuietRoundNs = 20'000'000;
constexpr size_t kMostWaitingFrames = size_t{1} << 20;

struct Sampled {
  format::StackSample sample;
  std::string thread_name;
  std::vector<Address> stack;
};

class SampleSource final : public recorder::Source {
 public:
  SampleSource(int64_t interval_ns, recorder::SourceOutput& out)
      : out_(out), interval_ns_(interval_ns) {
    // The caller's thread is sampled from the moment that start() returns.
    timers_.emplace(interval_ns).Update();
    thread_ = recorder::OwnThread("stacks", [this] { Run(); });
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
      format::GpuChunk& chunk = out_.gpu_chunk();
      format::StackSample sample = sampled.sample;
      sample.thread_name = chunk.Intern(sampled.thread_name);
      sample.frame = AddStack(sampled.stack, chunk);
      chunk.Add(sample);
      if (++count % 256 == 0 || count == waiting.samples.size()) out_.Pause();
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
    const absl::Cleanup disarm = [this] { timers_.reset(); };
    try {
      SampleUntilStopped(timers_.value());
    } catch (const std::exception&) {
      Tell(SourceState::kFailed, "out of memory");
    }
  }

  void SampleUntilStopped(ThreadTimers& timers) {
    timers.Update();
    const int64_t before_ns = timers.CpuNsOfProgram();
    for (bool last = false; !last;) {
      const uint32_t rings = doorbell_.rings();
      last = stop_;
      if (!HandlerIsInstalled()) {
        return Tell(SourceState::kFailed, "the program has taken over SIGURG");
      }
      const bool new_threads = timers.Update();
      const bool busy = TakeAll() || new_threads;
      if (last) break;
      doorbell_.Wait(rings, busy ? kBusyRoundNs : kQuietRoundNs,
                     /*dozing=*/false);
    }
    WarnOfUnsampled(timers.CpuNsOfProgram() - before_ns);
  }

  // Returns whether there were any.
  bool TakeAll() {
    const int64_t before_ns = sampled_ns_;
    unwinder_.BeginBatch();
    const uint64_t dropped =
        TakeSnapshots([this](const Snapshot& snapshot) { Take(snapshot); });
    sampled_ns_ += static_cast<int64_t>(dropped) * interval_ns_;
    const std::scoped_lock lock(mutex_);
    waiting_.dropped += dropped;
    return sampled_ns_ != before_ns;
  }

  void Take(const Snapshot& snapshot) {
    // The last window's end may have wiped it.
    if (snapshot.count == 0 || snapshot.time_ns == 0) return;
    Unwound unwound = unwinder_.Unwind(
        snapshot.registers, {snapshot.stack.data(), snapshot.stack_bytes});
    const int64_t cpu_ns = snapshot.count * interval_ns_;
    sampled_ns_ += cpu_ns;
    const std::scoped_lock lock(mutex_);
    if (waiting_.frames > kMostWaitingFrames) {
      waiting_.dropped += snapshot.count;
      return;
    }
    waiting_.frames += unwound.stack.size();
    waiting_.samples.push_back({{.span = {snapshot.time_ns},
                                 .tid = snapshot.tid,
                                 .cut = unwound.cut,
                                 .count = snapshot.count,
                                 .cpu_ns = cpu_ns},
                                snapshot.thread_name.data(),
                                std::move(unwound.stack)});
  }

  void WarnOfUnsampled(int64_t used_ns) {
    const int64_t missed_ns = used_ns - sampled_ns_;
    if (missed_ns < used_ns / 10 || missed_ns < 100 * interval_ns_) return;
    // In tens, so that the processes of a job share a warning.
    Tell(SourceState::kRecording,
         absl::StrCat("over ", missed_ns * 10 / (used_ns + 1) * 10,
                      "% of the CPU time has no samples, as that of threads "
                      "that block SIGURG or live for only milliseconds"));
  }

  recorder::SourceOutput& out_;
  const int64_t interval_ns_;
  // These three are its thread's.
  std::optional<ThreadTimers> timers_;
  Unwinder unwinder_;
  int64_t sampled_ns_ = 0;
  std::atomic<bool> stop_ = false;
  recorder::Doorbell doorbell_;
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
