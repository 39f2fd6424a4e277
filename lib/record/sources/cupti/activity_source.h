// The recorder source for GPU activity in one recording window (start() to
// stop()). Attach (attach.h) creates it. It flushes CUPTI's buffers, decodes
// their records into the trace, and tracks which GPU work is still open
// (launched but unfinished) or missing.
//
// CUPTI returns a buffer only once all the work in it has ended, and a forced
// flush loses the timestamps of work that is still running. So the buffers that
// CUPTI holds back are read in place (see buffer_reader.h), and a flush is
// forced only as a last resort or at the end of the window.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_ACTIVITY_SOURCE_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_ACTIVITY_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "record/recorder/source.h"
#include "record/sources/cupti/buffer_reader.h"
#include "record/sources/cupti/cupti_clock.h"
#include "record/sources/cupti/cupti_thread.h"
#include "record/sources/cupti/missing_launch_counter.h"
#include "record/sources/cupti/subscription.h"

namespace gpuprof::cupti {

// The constructor and Begin run on the thread that called start(), and the
// recorder::Source methods on the drain thread (gpuprof's background thread,
// which writes the trace). CUPTI calls that can block go through a CuptiThread,
// so that they can time out.
class ActivitySource final : public recorder::Source {
 public:
  ActivitySource(SharedState& shared, const Options& options,
                 recorder::SourceOutput& out);
  ActivitySource(const ActivitySource&) = delete;
  ActivitySource& operator=(const ActivitySource&) = delete;
  ~ActivitySource() override;

  // Subscribes to CUPTI and enables the activity kinds and hardware counters.
  absl::Status Begin(const Options& options);

  void Collect(bool flush) override;
  void CollectWithheld() override;
  void ListOpenWork(const recorder::ScopeHistory& scopes,
                    std::vector<format::NamedOpenWork>& out) override;
  void Finish() override;

 private:
  // Runs `task` on the CuptiThread. Returns false if CUPTI has shut down or the
  // task timed out.
  bool CallCupti(CuptiThread::Task task);
  // Calls cuptiActivityFlushAll(flag). Returns whether it succeeded.
  bool Flush(uint32_t flag);
  // Flushes and reads the returned buffers. Also reads, in place, the buffers
  // that CUPTI still holds and whose serial number is below `stale_before`.
  void FlushAndRead(uint64_t stale_before);
  // Reads buffers that CUPTI still holds. Returns whether any records could be
  // read from them.
  bool ReadHeld(const std::vector<Buffer>& held);
  // Adds a reading of CUPTI's clock to clock_. If that clock has jumped,
  // increments the trace's count of such jumps (`clock_steps`).
  void SampleClock();
  // Decodes and recycles the buffers that CUPTI has returned. `forced` means
  // that a forced flush returned them.
  void ReadReturned(bool forced);
  // Forces a flush if held buffers are unreadable and the GPUs have stalled.
  void ForceFlushIfStalled();
  // Updates the count of launches without a record, given that all work
  // launched before `complete_until_ns` should have one. Also detects a
  // takeover (see OnTakeover).
  void UpdateCompleteness(int64_t complete_until_ns);
  void WaitForRunningWork();

  // Starts the hardware counters, if the options ask for any. A failure only
  // warns, and tracing continues.
  void BeginCounters(const Options& options);
  void CollectCounters();
  // Writes to the trace whether CUPTI and unified memory are being recorded,
  // and with which limitations, if that has changed.
  void ReportStatus();
  // Handles a takeover: another tool has replaced gpuprof's buffer callbacks,
  // and receives the records instead.
  void OnTakeover();
  // Marks the source as failed and warns the user, for the first failure only.
  void Fail(const std::string& reason);

  SharedState& shared_;
  recorder::SourceOutput& out_;
  // The option gpu_detail. kKernels records only GPU work, kStandard adds the
  // main CUDA API calls, and kFull adds the other calls, allocations and
  // synchronizations.
  GpuDetail detail_;
  int64_t gpu_timeout_ns_;
  int64_t cupti_timeout_ns_;
  int64_t flush_interval_ns_;
  CuptiThread thread_;
  std::shared_ptr<Subscription> subscription_;
  std::shared_ptr<Counters> counters_;
  CuptiClock clock_;
  OpenWorkList open_work_;
  RecordDecoder decoder_;
  BufferReader reader_;
  MissingLaunchCounter missing_launches_;

  // All work that was launched before this is in the trace, or listed as open.
  int64_t complete_until_ns_;
  // Launches for which no record of GPU work has arrived.
  int64_t launches_without_work_ = 0;
  // The period in which the launches without a record were made.
  std::optional<format::Span> unrecorded_span_;
  int64_t clock_sampled_ns_ = 0;
  // The time, the number of buffers issued, and the number of finished GPU
  // operations, each as of the previous periodic flush.
  int64_t flushed_ns_;
  uint64_t issued_at_flush_ = 0;
  int64_t finished_work_at_flush_ = 0;
  // Values at the latest UpdateCompleteness. `activity_at_update_` is buffers
  // issued + records decoded + records dropped.
  uint64_t activity_at_update_ = 0;
  int64_t launches_at_update_ = 0;
  int64_t launches_at_flush_ = 0;  // Counted just before the latest flush.

  // What this recording lacks, as messages for the user.
  std::vector<std::string> limitations_;
  // The statuses that were last reported, so that only changes are written.
  format::SourceStatus status_;
  format::SourceStatus unified_memory_status_;
  size_t stream_names_written_ = 0;
  bool failed_ = false;
  bool timed_out_ = false;  // A CUPTI call has not returned.
  bool taken_over_ = false;
  // Whether reading the held buffers in place failed at the latest flush.
  bool held_read_failed_ = false;
  // Whether the next ListOpenWork includes the name of every queued kernel. Set
  // by an explicit flush and by Finish; periodic flushes limit the names.
  bool list_all_names_ = false;
  bool stopping_ = false;
  bool finished_ = false;
};

// The message for a CUPTI call that took longer than the option cupti_wait.
std::string CuptiTimeoutMessage();
// The message for the fatal error after which CUPTI shut down.
std::string FatalErrorMessage(const SharedState& shared);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_ACTIVITY_SOURCE_H_
