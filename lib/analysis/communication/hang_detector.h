// Diagnoses hangs and deadlocks in MPI and NCCL: finds what each rank was doing
// when its trace ended, and which ranks the others were waiting for.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_HANG_DETECTOR_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_HANG_DETECTOR_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/communication/calls.h"
#include "analysis/communication/membership.h"

namespace gpuprof::analysis {

// The `hang` report and the communication rule get it with
// context.Use<HangDetector>(), and call Diagnose() once the job has been read.
// The ranks' progress is compared by sequence numbers: each communicator counts
// its collectives from 1, and all members agree on the count.
class HangDetector final : public JobTracker {
 public:
  // The state of a thread at the end of the trace.
  struct Thread {
    void Serialize(auto& archive) {
      archive(tid, site, polling, for_ns, awaits);
    }

    uint32_t tid = 0;
    CallSite site;         // `site.call` is kNoId outside MPI and NCCL.
    bool polling = false;  // It was polling `site.call` without success.
    int64_t for_ns = 0;    // It had been in this state at least so long.
    std::vector<format::CommEvent> awaits;  // The operations that it waits for.
  };
  // How far a rank got in the collectives of one communicator.
  struct Progress {
    void Serialize(auto& archive) { archive(latest, completed); }

    format::CommEvent latest;  // The last collective that it entered.
    // Sequence number of the last synchronizing collective that this rank
    // completed. Such a collective acts as a barrier, so every member must have
    // entered it.
    uint64_t completed = 0;
  };
  struct Rank {
    void Serialize(auto& archive) {
      archive(process, finalized, threads, progress);
    }

    format::Process process;
    bool finalized = false;  // MPI_Finalize returned.
    std::vector<Thread> threads;
    std::map<uint64_t, Progress> progress;  // By communicator id.
  };
  struct Diagnosis {
    std::vector<std::string> sentences;  // The explanation for the user.
    std::set<uint32_t> awaited;          // Ranks that others wait for.
    std::set<uint32_t> stale;  // Ranks that ran on after their traces ended.
    int64_t waited_ns = 0;     // The sum over all waiting threads.
  };

  explicit HangDetector(ProcessContext& context);

  // Call the next four functions only after all processes have been merged.
  [[nodiscard]] const std::vector<Rank>& ranks() const { return ranks_; }
  // Whether any process was killed or is still running.
  [[nodiscard]] bool interrupted() const { return interrupted_; }
  // Returns an empty diagnosis unless interrupted().
  [[nodiscard]] Diagnosis Diagnose() const;
  // Returns a phrase such as "a message from rank 3, tag 7".
  [[nodiscard]] std::string Describe(const format::CommEvent& awaited) const;

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnBreak() override { pending_.clear(); }
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(HangDetector& later);
  void Serialize(reader::Archive& archive) override {
    archive(ranks_, interrupted_, membership_);
  }

 private:
  class Diagnoser;

  void OnCall(const CommCall& call);
  // Notes that this rank entered `collective` and, if `has_returned`, that its
  // call returned.
  void RecordProgress(const format::CommEvent& collective, bool has_returned);
  // Describes a thread at `end_ns`, the end of the trace. It was inside a call,
  // or was still polling, or else was outside MPI and NCCL.
  [[nodiscard]] Thread MakeThread(uint32_t tid,
                                  const CommCalls::FinalState& state,
                                  int64_t end_ns) const;

  const ProcessContext& context_;
  CommCalls& calls_;
  std::vector<Rank> ranks_;
  bool interrupted_ = false;
  Membership membership_;

  // The state of the process that is being read.
  Rank this_rank_;
  // The nonblocking operations that have not completed, by request id.
  std::map<uint32_t, format::CommEvent> pending_;
  // The end times of requests whose completion was seen before their start.
  absl::flat_hash_map<uint32_t, int64_t> early_completions_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_HANG_DETECTOR_H_
