// Moves the calls that libgpuprof_os.so has timed into the trace.
#include "common/options/recording_options.h"
#include "common/clock/ticks.h"
#include "record/preload/os_log.h"
#include "record/recorder/notice.h"
#include "record/sources/sources.h"

// Null unless that library is there.
#pragma weak gpuprof_os_log_from
#pragma weak gpuprof_os_take
#pragma weak gpuprof_os_take_dropped

namespace gpuprof::sources {
namespace {

class OsSource final : public recorder::Source {
 public:
  OsSource(int64_t threshold_ns, recorder::SourceOutput& out) : out_(out) {
    gpuprof_os_log_from(threshold_ns);
  }
  ~OsSource() override { gpuprof_os_log_from(-1); }

  void Collect(bool /*flush*/) override {
    // A busy program must not keep the drain thread here.
    constexpr int kMaxAtOnce = 1 << 16;
    GpuprofOsCall call = {};
    for (int count = 1; count <= kMaxAtOnce && gpuprof_os_take(&call);
         ++count) {
      if (call.start_ns < start_ns_) continue;
      format::RecordChunk& chunk = out_.record_chunk();
      chunk.Add(format::OsCall{{call.start_ns, call.duration_ns},
                               chunk.Intern(call.name),
                               call.tid});
      if (++added_ % 1024 == 0) out_.Pause();
    }
    out_.losses().os_calls += gpuprof_os_take_dropped();
  }

  void Finish() override {
    gpuprof_os_log_from(-1);
    Collect(/*flush=*/true);
  }

 private:
  recorder::SourceOutput& out_;
  const int64_t start_ns_ = common::NowNs();
  uint64_t added_ = 0;
};

}  // namespace

Started StartOs(const Options& options, recorder::SourceOutput& out) {
  using format::SourceState;
  if (!common::Traces(options, common::kOs)) return nullptr;
  if (gpuprof_os_log_from == nullptr) {
    constexpr char kReason[] = "os is traced only under gpuprof run";
    out.SetStatus({format::kOsSource, SourceState::kUnavailable, kReason});
    recorder::NoticeOnce(kReason);
    return nullptr;
  }
  out.SetStatus({format::kOsSource, SourceState::kRecording, ""});
  return std::make_unique<OsSource>(options.os_threshold.count(), out);
}

}  // namespace gpuprof::sources
