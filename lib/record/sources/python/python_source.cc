// The source of Python samples: a thread that observes the stacks of all Python
// threads about 100 times a second. It neither takes the GIL nor interrupts the
// program. The drain thread, which writes the trace, collects the samples.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <random>
#include <system_error>
#include <utility>

#include "common/clock/ticks.h"
#include "common/options/recording_options.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/internal_thread.h"
#include "record/sources/python/thread_watcher.h"
#include "record/sources/sources.h"

namespace gpuprof::python {
namespace {

class PythonSource final : public recorder::Source {
 public:
  PythonSource(const Interpreter& python, recorder::SourceOutput& out)
      : out_(out), watcher_(python) {
    thread_ = recorder::InternalThread("python", [this] { Run(); });
  }
  ~PythonSource() override { Stop(); }

  void Collect(bool /*flush*/) override {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock.owns_lock()) Write(lock);
  }

  void CollectWithheld() override {
    std::unique_lock lock(mutex_);
    watcher_.Flush(pending_);
    Write(lock);
  }

  void Finish() override {
    Stop();
    CollectWithheld();
  }

 private:
  static constexpr int64_t kMeanIntervalNs = 10'000'000;
  // With many busy threads the interval grows, so that this thread uses at most
  // 1% of a core.
  static constexpr int64_t kIntervalPerCpuTime = 100;
  // Sampling pauses while more samples than this wait for the drain thread.
  static constexpr size_t kMaxPending = size_t{1} << 14;

  void Stop() {
    stop_ = true;
    doorbell_.Ring();
    thread_.Join();
  }

  void Run() {
    recorder::UseOwnDescriptorTable();
    // Random intervals keep the samples from following the rhythm of a loop.
    std::minstd_rand random(common::NowNs());
    std::uniform_real_distribution<double> factor(0.5, 1.5);
    int64_t mean_cpu_ns = 0;
    for (uint32_t rings = doorbell_.rings(); !stop_;) {
      const auto interval_ns = static_cast<double>(
          std::max(kMeanIntervalNs, kIntervalPerCpuTime * mean_cpu_ns));
      doorbell_.Wait(rings, static_cast<int64_t>(interval_ns * factor(random)),
                     /*is_idle=*/false);
      if (stop_) return;
      const int64_t before_ns = common::NowNs(CLOCK_THREAD_CPUTIME_ID);
      try {
        const std::scoped_lock lock(mutex_);
        if (pending_.size() < kMaxPending) watcher_.Observe(pending_);
      } catch (const std::exception&) {
        return;  // Out of memory.
      }
      const int64_t cpu_ns = common::NowNs(CLOCK_THREAD_CPUTIME_ID) - before_ns;
      mean_cpu_ns += (cpu_ns - mean_cpu_ns) / 32;
    }
  }

  void Write(std::unique_lock<std::mutex>& lock) {
    const std::vector<ThreadSample> samples = std::exchange(pending_, {});
    lock.unlock();
    for (const ThreadSample& sample : samples) {
      format::RecordChunk& chunk = out_.record_chunk();
      chunk.Add(format::PythonSample{
          .span = {sample.time_ns},
          .tid = sample.tid,
          .frame = stacks::AddStack(sample.stack, chunk),
          .wall_ns = sample.wall_ns,
          .line = chunk.Intern(OwnLineOf(sample.stack)),
          .waits_for_gil = sample.gil_holder.has_value(),
          .gil_holder = sample.gil_holder.value_or("").empty()
                            ? format::NameId(format::kNoId)
                            : chunk.Intern(sample.gil_holder.value_or(""))});
    }
    if (!samples.empty()) out_.Yield();
  }

  recorder::SourceOutput& out_;
  std::mutex mutex_;  // Guards the next two members.
  ThreadWatcher watcher_;
  std::vector<ThreadSample> pending_;
  std::atomic<bool> stop_ = false;
  recorder::Doorbell doorbell_;
  recorder::InternalThread thread_;
};

}  // namespace
}  // namespace gpuprof::python

namespace gpuprof::sources {

SourcePtr StartPython(const Options& options, recorder::SourceOutput& out) {
  if (!common::IsTraced(options, common::kPython)) return nullptr;
  const auto python = python::Interpreter::Find();
  if (!python.ok()) return nullptr;
  try {
    return std::make_unique<python::PythonSource>(**python, out);
  } catch (const std::system_error&) {
    out.SetStatus({format::kPythonSource, format::SourceState::kUnavailable,
                   "cannot create the sampler thread"});
    return nullptr;
  }
}

void DescribePythonThreads(format::LiveStatus& status) {
  const python::Interpreter* interpreter = python::Interpreter::Found();
  if (interpreter == nullptr) return;
  std::vector<python::ThreadSample> samples;
  python::ThreadWatcher(*interpreter).Observe(samples);
  for (const python::ThreadSample& sample : samples) {
    format::LivePythonThread& thread = status.python_threads.emplace_back();
    thread.tid = sample.tid;
    thread.waits_for_gil = sample.gil_holder.has_value();
    for (const stacks::Address& frame : sample.stack) {
      thread.frames.emplace_back(frame.python->function, frame.python->line);
    }
    std::ranges::reverse(thread.frames);
  }
}

}  // namespace gpuprof::sources
