// One recording window, from start() to stop(), and its drain thread. That
// thread moves events from the thread queues and the sources into chunks, and
// passes the chunks to the TraceWriter.
//
// A source supplies records other than the program's scopes, such as GPU
// activity (source.h). A chunk is a self-contained block of the trace. A host
// chunk holds events from the thread queues, and a record chunk holds the
// sources' records. A snapshot saves the chunks so far as a new file.
#ifndef GPUPROF_LIB_RECORD_RECORDER_RECORDING_H_
#define GPUPROF_LIB_RECORD_RECORDER_RECORDING_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/clock/ticks.h"
#include "record/recorder/host_collector.h"
#include "record/recorder/internal_thread.h"
#include "record/recorder/running_totals.h"
#include "record/recorder/snapshot.h"
#include "record/recorder/source.h"
#include "record/recorder/window_trace.h"

namespace gpuprof::recorder {

// Controller creates one for each start(). The public methods are not
// thread-safe: callers hold the session's mutex.
class Recording final : private SourceOutput {
 public:
  // Starts the sources and the drain thread, and opens the window. `snapshots`
  // is null unless the option `snapshot_on` is set, which gives scopes time
  // limits beyond which a snapshot is saved. `writers` has one trace, or a
  // summary and then a ring buffer. Snapshots are of the last. With the option
  // `summary`, they follow a summary that only computes the call tree. The
  // writers, `snapshots` and `totals` must outlive this object.
  Recording(const Options& options, absl::Span<TraceWriter* const> writers,
            absl::Span<const SourceStarter> sources,
            TriggeredSnapshots* snapshots, RunningTotals& totals);
  ~Recording();

  // Starts one more source while the window is open.
  void AddSource(SourceStarter start, const Options& options);

  // Passes everything recorded so far to the writer, then runs `callback` on
  // the drain thread, where it may use the writer. Blocks until both are done.
  // With `for_snapshot`, the last trace is then complete without a recent file
  // or evicted chunks.
  absl::Status Flush(const std::function<void()>& callback, bool for_snapshot);

  void Describe(format::LiveStatus& status);
  // Returns the totals of this window and the earlier ones.
  TotalsByName ReadTotals();

  // Whether the drain thread has ended. It ends by itself if it runs out of
  // memory, or if the program has no threads left.
  bool HasEnded();

  // Closes the window. Returns once the last chunk is written, or the wait for
  // the disk has timed out. `by_program` says that the program called stop() or
  // is exiting, so that it is not in the middle of a step.
  absl::Status Stop(bool by_program = false);

 private:
  // What a flush writes. kNone writes a host chunk only if something changed.
  // kPeriodic also writes one to show that time has passed, and kAll in any
  // case. kSnapshot also prepares the last trace for being copied. In a
  // Request, kNone means no flush at all.
  enum class Flushing : uint8_t { kNone, kPeriodic, kAll, kSnapshot };

  // A request from another thread to the drain thread: an optional flush, and
  // then the callback.
  struct Request {
    Flushing flush;
    const std::function<void()>& callback;
  };

  format::RecordChunk& record_chunk() override { return record_chunk_; }
  void SetDevice(format::Device device) override;
  [[nodiscard]] const std::vector<format::Device>& devices() const override {
    return devices_;
  }
  [[nodiscard]] bool records_cuda() const override { return records_cuda_; }
  void SetStatus(format::SourceStatus status) override;
  format::Losses& losses() override { return source_losses_; }
  void NoteOpenWorkChanged() override { record_chunk_is_due_ = true; }
  void Yield() override;
  void YieldDuringWait(int64_t since_ns) override;

  // Hands `request` to the drain thread and waits until it is done.
  absl::Status Submit(const Request& request);

  // The methods below run on the drain thread.
  void RunDrainThread();
  void DrainUntilStopped(std::unique_lock<std::mutex>& drain_lock);
  // Calls Source::Collect(flush) on every source. `flush` is set when chunks
  // are about to be written. `include_withheld` is set for an explicit flush or
  // a snapshot, and also calls Source::CollectWithheld for the records that a
  // periodic flush holds back.
  void CollectFromSources(bool flush, bool include_withheld);
  // Makes the traces remember recent scopes, if GPU work needs them.
  void KeepHistory();
  // Collects the remaining records and writes the window's last chunks.
  absl::Status Finish();
  // Writes the last chunk of each trace.
  void CloseTraces();
  // Saves a snapshot if a scope has exceeded its `snapshot_on` limit.
  void SnapshotIfScopeIsSlow(int64_t now_ns);
  // The GPU work that has been launched but has not completed.
  std::vector<format::NamedOpenWork> OpenWork();
  void WriteRecordChunk();
  // Adds to the traces what the sources have lost since the last call.
  void ReportSourceLosses();
  // Whether to write a chunk at this flush only to show that time has passed.
  [[nodiscard]] bool IsHeartbeatDue(WindowTrace& trace, int64_t now_ns) const;
  // Writes the pending record chunk and host chunk of each trace.
  void WriteAll(Flushing flush);
  absl::Status AwaitWrites();

  const std::vector<TraceWriter*> writers_;
  int64_t flush_interval_ns_;
  int64_t last_event_ns_ = common::NowNs();  // When host events were written.
  SlowScopeDetector detector_;
  int64_t last_check_ns_ = 0;
  int64_t began_ns_ = common::NowNs();
  TriggeredSnapshots* snapshots_;
  RunningTotals& totals_;
  const bool computes_call_tree_;
  std::vector<std::unique_ptr<Source>> sources_;
  // What the sources have lost in this window, and how much of it the traces
  // have.
  format::Losses source_losses_;
  format::Losses reported_source_losses_;
  std::list<WindowTrace> traces_;  // In the order of `writers_`.
  std::unique_ptr<HostCollector> host_;
  format::RecordChunk record_chunk_;
  std::vector<format::Device> devices_;
  // Whether to write record_chunk_ at the next flush even if it is empty.
  bool record_chunk_is_due_ = false;
  bool records_cuda_ = false;
  bool records_gpu_work_ = false;  // Through CUDA or OpenCL.
  InternalThread drain_thread_;

  // The drain thread holds drain_mutex_ except while it sleeps. Lock order:
  // drain_mutex_, then mutex_.
  std::mutex drain_mutex_;
  std::mutex mutex_;
  std::condition_variable request_done_;
  // Guarded by mutex_.
  const Request* request_ = nullptr;
  bool stop_requested_ = false;
  std::optional<int64_t> stopped_by_program_ns_;
  bool drain_ended_ = false;
  absl::Status status_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_RECORDING_H_
