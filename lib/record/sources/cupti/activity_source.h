// Moves CUPTI's records into the trace, and keeps track of what is missing.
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
#include "record/sources/cupti/launch_ledger.h"
#include "record/sources/cupti/subscription.h"

namespace gpuprof::cupti {

class ActivitySource final : public recorder::Source {
 public:
  ActivitySource(SharedState& shared, const Options& options,
                 recorder::SourceOutput& out);
  ActivitySource(const ActivitySource&) = delete;
  ActivitySource& operator=(const ActivitySource&) = delete;
  ~ActivitySource() override;

  absl::Status Begin(const Options& options);

  void Collect(bool flush) override;
  void CollectWithheld() override;
  void ListOpenWork(const recorder::ScopeHistory& scopes,
                    std::vector<format::NamedOpenWork>& out) override;
  void Finish() override;

 private:
  // Returns false if CUPTI has shut down, or did not answer in time.
  bool Call(CuptiThread::Task task);
  bool Flush(uint32_t flag);
  // Flushes, and then reads the buffers that CUPTI has held since before loan
  // number `stale_before`.
  void FlushAndAccount(uint64_t stale_before);
  // Returns whether the held buffers showed their records.
  bool ReadHeld(const std::vector<Buffer>& held);
  void SampleClock();
  void ReadReturned(bool forced);
  void ForceFlushIfStalled();
  void Account(int64_t complete_until_ns);
  void WaitForRunningWork();

  void BeginCounters(const Options& options);
  void CollectCounters();
  void ReportStatus();
  void NoteTakeover();
  void Fail(const std::string& reason);

  SharedState& shared_;
  recorder::SourceOutput& out_;
  GpuDetail detail_;
  int64_t gpu_wait_ns_;
  int64_t cupti_wait_ns_;
  int64_t flush_interval_ns_;
  CuptiThread thread_;
  std::shared_ptr<Subscription> subscription_;
  std::shared_ptr<Counters> counters_;
  CuptiClock clock_;
  OpenWorkList open_work_;
  RecordDecoder decoder_;
  BufferReader reader_;
  LaunchLedger ledger_;

  // All work that was launched before this is in the trace, or listed as open.
  int64_t complete_until_ns_;
  int64_t launches_without_work_ = 0;
  std::optional<format::Span> unrecorded_;  // When those were launched.
  int64_t clock_sampled_ns_ = 0;
  // As of the previous periodic flush.
  int64_t flushed_ns_;
  uint64_t loans_at_flush_ = 0;
  int64_t finished_work_at_flush_ = 0;
  // Buffers lent and records read, and launches counted, at the latest Account.
  uint64_t activity_at_account_ = 0;
  int64_t launches_at_account_ = 0;
  int64_t launches_at_flush_ = 0;  // Counted just before the latest flush.

  std::vector<std::string> shortcomings_;
  format::SourceStatus status_;
  format::SourceStatus unified_memory_status_;
  size_t stream_names_written_ = 0;
  bool failed_ = false;
  bool gave_up_ = false;  // On a call that has not returned.
  bool taken_over_ = false;
  bool held_buffers_are_unreadable_ = false;  // At the latest flush.
  bool all_names_are_wanted_ = false;         // In the next list of open work.
  bool stopping_ = false;
  bool finished_ = false;
};

// The error for a call that outlasted the option cupti_wait.
std::string NoAnswerFromCupti();
std::string FatalError(const SharedState& shared);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_ACTIVITY_SOURCE_H_
