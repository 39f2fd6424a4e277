// The source of CPU samples (--sample-cpu). A dedicated thread, which never
// waits for the disk, gives each of the program's threads a sampling timer
// (thread_timers.h), and unwinds the snapshots, the copies of registers and
// stack that the timers take (snapshots.h). The drain thread, which writes the
// trace, then collects the unwound samples.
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
#include "record/recorder/internal_thread.h"
#include "record/recorder/notice.h"
#include "record/sources/sources.h"
#include "record/sources/stacks/python_frames.h"
#include "record/sources/stacks/snapshots.h"
#include "record/sources/stacks/thread_timers.h"
#include "record/sources/stacks/unwinder.h"

namespace gpuprof::stacks {
namespace {

using format::SourceState;

// The sampler thread polls for snapshots and new threads at least this often.
constexpr int64_t kMaxPollNs = 20'000'000;
// Samples are dropped while more frames than this wait for the drain thread.
constexpr size_t kMaxPendingFrames = size_t{1} << 20;

struct UnwoundSample {
  format::StackSample sample;
  std::string thread_name;
  std::vector<Address> stack;
};

class SampleSource final : public recorder::Source {
 public:
  SampleSource(int64_t interval_ns, recorder::SourceOutput& out)
      : out_(out), interval_ns_(interval_ns) {
    if (const auto python = python::Interpreter::Find(); python.ok()) {
      python_.emplace(**python);
    } else if (!absl::IsNotFound(python.status())) {
      python_problem_ = std::string(python.status().message());
    }
    thread_ = recorder::InternalThread("stacks", [this] { Run(); });
    // Wait for the timers, so that the calling thread is sampled from the
    // start. The wait has a timeout, because the caller may hold a lock that a
    // new thread needs.
    constexpr int64_t kMaxWaitNs = 100'000'000;
    armed_.Wait(0, kMaxWaitNs, /*is_idle=*/false);
  }
  ~SampleSource() override {
    Stop();
    RemoveHandler();
  }

  void Collect(bool /*flush*/) override {
    std::unique_lock lock(mutex_);
    const Pending pending = std::exchange(pending_, {});
    lock.unlock();
    out_.losses().stack_samples += pending.dropped;
    if (pending.status) out_.SetStatus(*pending.status);
    size_t count = 0;
    for (const UnwoundSample& item : pending.samples) {
      format::RecordChunk& chunk = out_.record_chunk();
      format::StackSample sample = item.sample;
      sample.thread_name = chunk.Intern(item.thread_name);
      sample.frame = AddStack(item.stack, chunk);
      chunk.Add(sample);
      ++count;
      // Yield writes the chunk, the block of the trace that is being filled, if
      // it is full. It also empties the event queues of the program's threads.
      if (count % 256 == 0 || count == pending.samples.size()) out_.Yield();
    }
  }

  void Finish() override {
    Stop();
    Collect(/*flush=*/true);
  }

 private:
  // What the sampler thread hands to the drain thread.
  struct Pending {
    std::vector<UnwoundSample> samples;
    size_t frames = 0;
    uint64_t dropped = 0;
    std::optional<format::SourceStatus> status;
  };

  void Stop() {
    stop_ = true;
    doorbell_.Ring();
    thread_.Join();
  }

  void SetStatus(SourceState state, std::string detail) {
    const std::scoped_lock lock(mutex_);
    pending_.status = {format::kCpuSampleSource, state, std::move(detail)};
  }

  void Run() {
    recorder::UseOwnDescriptorTable();
    try {
      ThreadTimers timers(interval_ns_);
      SampleUntilStopped(timers);
    } catch (const std::exception&) {
      SetStatus(SourceState::kFailed, "out of memory");
    }
  }

  void SampleUntilStopped(ThreadTimers& timers) {
    timers.Update();
    armed_.Ring();
    const size_t cores = std::max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1);
    const int64_t before_ns = timers.ProgramCpuNs();
    for (bool last = false; !last;) {
      // The doorbell's count, read before `stop_`, so that the Wait below
      // returns at once if Stop rings in between.
      const uint32_t rings = doorbell_.rings();
      last = stop_;
      if (!HandlerIsInstalled()) {
        return SetStatus(SourceState::kFailed,
                         "the program has taken over SIGURG");
      }
      UnwindAll(timers);
      if (last) break;
      // Poll sooner after the set of threads has changed, because more new
      // threads tend to follow.
      const int64_t poll_ns = kMaxPollNs / (timers.Update() ? 4 : 1);
      // The time in which the running threads can fill half the snapshot slots.
      const auto half_full_ns =
          static_cast<int64_t>(interval_ns_ * SnapshotCapacity() / 2 /
                               std::clamp<size_t>(timers.size(), 1, cores));
      doorbell_.Wait(rings, std::min(poll_ns, half_full_ns), /*is_idle=*/false);
    }
    WarnIfUnsampled(timers.ProgramCpuNs() - before_ns);
  }

  void UnwindAll(ThreadTimers& timers) {
    unwinder_.BeginBatch();
    if (python_) python_->BeginBatch();
    const auto visit = [&](const Snapshot& next) { Unwind(next, timers); };
    uint64_t dropped = DrainSnapshots(visit);
    dropped += timers.DrainRings(visit);
    // Dropped samples are reported as losses, so WarnIfUnsampled must not count
    // their time as well.
    sampled_ns_ += static_cast<int64_t>(dropped) * interval_ns_;
    const std::scoped_lock lock(mutex_);
    pending_.dropped += dropped;
  }

  // Unwinds one snapshot and queues the sample for the drain thread.
  void Unwind(const Snapshot& snapshot, ThreadTimers& timers) {
    // Skip an empty snapshot. At the previous stop(), RemoveHandler may have
    // zeroed its memory while a signal handler was still filling it.
    if (snapshot.count == 0 || snapshot.time_ns == 0) return;
    UnwindResult unwound =
        unwinder_.Unwind(snapshot.registers,
                         {reinterpret_cast<const char*>(snapshot.stack.data()),
                          snapshot.stack_bytes},
                         snapshot.stack_address);
    // `cut` means that unwinding stopped before the outermost frame. Such a
    // sample of gpuprof's own signal handler says nothing about the program.
    if (unwound.cut && unwound.in_own_handler) return;
    const int64_t cpu_ns = snapshot.count * interval_ns_;
    // A sample in a perf ring buffer holds only kStackBytes of stack. The last
    // argument says whether this stack would fit there with a quarter to spare,
    // which lets the thread switch from signals to a ring buffer.
    // Only the signal handler can read Python's frames.
    const bool runs_python =
        python_ && python_->Merge(snapshot.python_stack, unwound);
    timers.OnSample(snapshot.tid, cpu_ns,
                    !runs_python && !unwound.cut &&
                        unwound.bytes < PerfEvent::kStackBytes * 3 / 4);
    sampled_ns_ += cpu_ns;
    const std::scoped_lock lock(mutex_);
    if (pending_.frames > kMaxPendingFrames) {
      pending_.dropped += snapshot.count;
      return;
    }
    pending_.frames += unwound.stack.size();
    pending_.samples.push_back({{.span = {snapshot.time_ns},
                                 .tid = snapshot.tid,
                                 .cut = unwound.cut,
                                 .count = snapshot.count,
                                 .cpu_ns = cpu_ns},
                                timers.NameOf(snapshot.tid),
                                std::move(unwound.stack)});
  }

  // Sets a warning if much of the program's CPU time, `used_ns`, has no
  // samples: at least 10%, and at least 100 intervals.
  void WarnIfUnsampled(int64_t used_ns) {
    std::vector<std::string> warnings;
    if (!python_problem_.empty()) warnings.push_back(python_problem_);
    if (ForkedChildUsedCpu()) {
      warnings.emplace_back("a child forked without exec was not sampled");
    }
    const int64_t missed_ns = used_ns - sampled_ns_;
    if (missed_ns >= std::max(used_ns / 10, 100 * interval_ns_)) {
      // Round down to a multiple of 10%, so that the processes of a job have
      // the same warning and it is shown once.
      warnings.push_back(
          absl::StrCat("over ", missed_ns * 10 / (used_ns + 1) * 10,
                       "% of the CPU time has no samples; threads that block "
                       "SIGURG or live only milliseconds are not sampled"));
    }
    if (warnings.empty()) return;
    SetStatus(SourceState::kRecording, absl::StrJoin(warnings, "; "));
  }

  recorder::SourceOutput& out_;
  const int64_t interval_ns_;
  std::string python_problem_;
  // Only the sampler thread uses the next three members.
  std::optional<PythonFrames> python_;
  Unwinder unwinder_;
  // The CPU time that the samples so far represent.
  int64_t sampled_ns_ = 0;
  std::atomic<bool> stop_ = false;
  recorder::Doorbell doorbell_;  // Wakes the sampler thread.
  recorder::Doorbell armed_;     // Rung once the first timers run.
  std::mutex mutex_;
  Pending pending_;  // Guarded by `mutex_`.
  recorder::InternalThread thread_;
};

}  // namespace
}  // namespace gpuprof::stacks

namespace gpuprof::sources {

SourcePtr StartCpuSamples(const Options& options, recorder::SourceOutput& out) {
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
      status = absl::UnavailableError("cannot create the sampler thread");
    }
  }
  const std::string reason(status.message());
  out.SetStatus({format::kCpuSampleSource, SourceState::kUnavailable, reason});
  recorder::NoticeOnce("the CPU is not sampled: " + reason);
  return nullptr;
}

}  // namespace gpuprof::sources
