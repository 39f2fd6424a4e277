// The source (a collector of one kind of data) for `--trace os`. On the drain
// thread (gpuprof's background thread, which writes the trace), it moves the
// slow libc calls that libgpuprof_os.so has logged into the trace.
#include "common/clock/ticks.h"
#include "common/options/recording_options.h"
#include "record/preload/os_log.h"
#include "record/recorder/notice.h"
#include "record/sources/sources.h"

// These are null unless libgpuprof_os.so is preloaded. gpuprof_os_set_threshold
// sets the shortest duration that is logged, and -1 turns logging off.
#pragma weak gpuprof_os_set_threshold
#pragma weak gpuprof_os_take
#pragma weak gpuprof_os_take_dropped

namespace gpuprof::sources {
namespace {

class OsSource final : public recorder::Source {
 public:
  OsSource(int64_t threshold_ns, recorder::SourceOutput& out) : out_(out) {
    gpuprof_os_set_threshold(threshold_ns);
  }
  ~OsSource() override { gpuprof_os_set_threshold(-1); }

  void Collect(bool /*flush*/) override {
    // The limit keeps a busy program from holding the drain thread in this
    // loop.
    constexpr int kMaxPerCollect = 1 << 16;
    GpuprofOsCall call = {};
    for (int count = 1; count <= kMaxPerCollect && gpuprof_os_take(&call);
         ++count) {
      // Skip a call that began before this recording.
      if (call.start_ns < start_ns_) continue;
      format::RecordChunk& chunk = out_.record_chunk();
      chunk.Add(format::OsCall{{call.start_ns, call.duration_ns},
                               chunk.Intern(call.name),
                               call.tid});
      // Yield writes the chunk, the block of the trace that is being filled, if
      // it is full. It also empties the event queues of the program's threads.
      if (++num_added_ % 1024 == 0) out_.Yield();
    }
    out_.losses().os_calls += gpuprof_os_take_dropped();
  }

  void Finish() override {
    gpuprof_os_set_threshold(-1);
    Collect(/*flush=*/true);
  }

 private:
  recorder::SourceOutput& out_;
  const int64_t start_ns_ = common::NowNs();
  uint64_t num_added_ = 0;
};

}  // namespace

SourcePtr StartOs(const Options& options, recorder::SourceOutput& out) {
  using format::SourceState;
  if (!common::IsTraced(options, common::kOs)) return nullptr;
  if (gpuprof_os_set_threshold == nullptr) {
    constexpr char kReason[] = "os is traced only under gpuprof run";
    out.SetStatus({format::kOsSource, SourceState::kUnavailable, kReason});
    recorder::NoticeOnce(kReason);
    return nullptr;
  }
  out.SetStatus({format::kOsSource, SourceState::kRecording, ""});
  return std::make_unique<OsSource>(options.os_threshold.count(), out);
}

}  // namespace gpuprof::sources
