// Where each rank stood when its trace ended, and whom the others waited for.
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

class HangDetector final : public JobTracker {
 public:
  struct Thread {
    void Serialize(auto& archive) {
      archive(tid, site, polling, for_ns, awaits);
    }

    uint32_t tid = 0;
    CallSite site;  // Without a call if it was outside MPI and NCCL.
    bool polling = false;
    int64_t for_ns = 0;  // At least.
    std::vector<format::CommEvent> awaits;
  };
  // Of one communicator's collectives.
  struct Progress {
    void Serialize(auto& archive) { archive(latest, passed); }

    format::CommEvent latest;
    // The last that it left, and none leaves before all came.
    uint64_t passed = 0;
  };
  struct Rank {
    void Serialize(auto& archive) {
      archive(process, finalized, threads, progress);
    }

    format::Process process;
    bool finalized = false;
    std::vector<Thread> threads;
    std::map<uint64_t, Progress> progress;
  };
  struct Verdict {
    std::vector<std::string> sentences;
    std::set<uint32_t> awaited;  // Ranks that others wait for.
    std::set<uint32_t> stale;    // Those that went on after their trace's end.
    int64_t waited_ns = 0;
  };

  explicit HangDetector(ProcessContext& context);

  // These are for after the merging.
  [[nodiscard]] const std::vector<Rank>& ranks() const { return ranks_; }
  // Whether a process was killed or still runs.
  [[nodiscard]] bool interrupted() const { return interrupted_; }
  [[nodiscard]] Verdict Judge() const;
  // As in "a message from rank 3 with tag 7".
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
  class Judgement;

  void Note(const CommCall& call);
  void Reach(const format::CommEvent& collective, bool left);
  [[nodiscard]] Thread ThreadAt(uint32_t tid,
                                const CommCalls::Position& position,
                                int64_t end_ns) const;
  [[nodiscard]] std::optional<uint32_t> PeerOf(
      const format::CommEvent& message) const;

  const ProcessContext& context_;
  CommCalls& calls_;
  std::vector<Rank> ranks_;
  bool interrupted_ = false;
  Membership membership_;

  // Of this process.
  Rank own_;
  std::map<uint32_t, format::CommEvent> pending_;  // By request.
  absl::flat_hash_map<uint32_t, int64_t> ended_early_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_HANG_DETECTOR_H_
