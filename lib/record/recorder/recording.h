// One window, from start() to stop(), and its drain thread.
#ifndef GPUPROF_LIB_RECORD_RECORDER_RECORDING_H_
#define GPUPROF_LIB_RECORD_RECORDER_RECORDING_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/clock/ticks.h"
#include "record/recorder/host_collector.h"
#include "record/recorder/own_thread.h"
#include "record/recorder/snapshot.h"
#include "record/recorder/source.h"
#include "record/recorder/trace_writer.h"

namespace gpuprof::recorder {

// One caller at a time.
class Recording final : private SourceOutput {
 public:
  // `snapshots` is null without the option snapshot_on.
  Recording(const Options& options, TraceWriter& writer,
            absl::Span<const SourceStarter> sources,
            TriggeredSnapshots* snapshots);
  ~Recording();

  void AddSource(SourceStarter start, const Options& options);

  // Gives the writer everything recorded so far, then runs `then` on the drain
  // thread, where it may use the writer.
  absl::Status Flush(const std::function<void()>& then);

  void Describe(format::LiveStatus& status);

  // Whether it ended by itself, as it does without memory.
  bool HasEnded();

  // Returns once the window's last chunk is written, or the disk is given up.
  absl::Status Stop();

 private:
  struct Request {
    bool flush;
    const std::function<void()>& then;
  };

  format::RecordChunk& record_chunk() override { return gpu_chunk_; }
  void SetDevice(format::Device device) override;
  [[nodiscard]] const std::vector<format::Device>& devices() const override {
    return devices_;
  }
  [[nodiscard]] bool records_cuda() const override { return records_cuda_; }
  void SetStatus(format::SourceStatus status) override;
  format::Losses& losses() override { return writer_.losses(); }
  void NoteOpenWorkChanged() override { gpu_chunk_is_due_ = true; }
  void Pause() override;
  void PauseDuringWait(int64_t since_ns) override;

  absl::Status Ask(const Request& request);

  void RunDrainThread();
  void DrainUntilStopped(std::unique_lock<std::mutex>& working);
  void CollectFromSources(bool flush, bool withheld_too);
  absl::Status Finish();
  void WatchForSlowScopes(int64_t now_ns);
  std::vector<format::NamedOpenWork> OpenWork();
  void WriteGpuChunk();
  void WriteAll(bool even_if_idle);

  TraceWriter& writer_;
  int64_t flush_interval_ns_;
  int64_t written_ns_ = 0;
  SlowScopes slow_;
  int64_t watched_ns_ = 0;
  int64_t began_ns_ = common::NowNs();
  TriggeredSnapshots* snapshots_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::unique_ptr<HostCollector> host_;
  format::RecordChunk gpu_chunk_;
  std::vector<format::Device> devices_;
  bool gpu_chunk_is_due_ = false;  // Even without records.
  bool records_cuda_ = false;
  OwnThread drain_thread_;

  // The drain thread holds it, but for its sleep. Take it before mutex_.
  std::mutex working_;
  std::mutex mutex_;
  std::condition_variable answered_;
  // Guarded by mutex_.
  const Request* request_ = nullptr;
  bool stop_requested_ = false;
  bool drain_ended_ = false;
  absl::Status status_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_RECORDING_H_
