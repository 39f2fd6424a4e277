// Collects the EndState of each process of a job: how the process ended, and
// what its threads were waiting for. The `hang` report and the advice on
// crashes and hangs (rules/endings.cc) pass the result to Diagnose().
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATES_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/communication/calls.h"
#include "analysis/communication/membership.h"
#include "analysis/endings/end_state.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

class EndStates final : public JobTracker {
 public:
  explicit EndStates(ProcessContext& context);

  void AddNeeds(reader::Needs& needs) const override {
    needs.whole_if_unfinished = true;
  }

  // Call this once all processes are merged, before the next three functions.
  // Further calls do nothing.
  void Complete();
  // The processes that have a rank and have communicated. In a job that did not
  // end normally, also the first process of each rank that never communicated.
  [[nodiscard]] const std::vector<EndState>& ranks() const { return ranks_; }
  // All other processes, such as data loaders or a serial program.
  [[nodiscard]] const std::vector<EndState>& others() const { return others_; }
  [[nodiscard]] const Membership& membership() const { return membership_; }
  [[nodiscard]] const reader::NameTable& names() const {
    return context_.names();
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnPythonSample(const format::PythonSample& sample) override {
    PythonLine& latest = python_[sample.tid];
    const WideInt stay_ns = WideInt{sample.wall_ns} +
                            (latest.line == sample.line ? latest.stay_ns : 0);
    latest = {sample.line, sample.span.start_ns,
              static_cast<int64_t>(std::min<WideInt>(stay_ns, INT64_MAX))};
  }
  void OnBreak() override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(EndStates& later);
  void Serialize(reader::Archive& archive) override {
    archive(ranks_, others_, membership_);
  }

 private:
  // A nonblocking operation that has not completed.
  struct Request {
    format::CommEvent event;
    CallSite site;
    int64_t begin_ns = 0;
    bool of_torch = false;
  };
  // The open scopes of a thread in a process that does not communicate.
  struct OpenScopes {
    std::vector<format::NameId> names;
    // The innermost of the program's scopes that were left open.
    format::NameId left_open = format::kNoId;
  };
  // A thread's latest wait that completed nothing, and so may have failed.
  struct FailedWait {
    ThreadEnd state;
    int64_t end_ns = 0;    // On the trace's clock.
    bool is_last = false;  // The thread's last wait completed nothing either.
  };

  struct PythonLine {
    format::NameId line = format::kNoId;
    int64_t time_ns = 0;
    int64_t stay_ns = 0;  // How long the thread had been at the line by then.
  };

  void OnCall(const CommCall& call);
  // Handles a finished wait of torch.distributed, which may have failed.
  void OnTorchWait(const CommCall& call);
  void TrackRequest(const format::CommEvent& event, const CommCall& call);
  // Notes that this rank entered `collective` and, if `has_returned`, that its
  // call returned.
  void RecordProgress(const format::CommEvent& collective, const CallSite& site,
                      int64_t time_ns, bool has_returned);
  // Updates the longest wait at `site`, which UsualWait() returns.
  void RecordWait(const CallSite& site, int64_t ns);
  void TrackScopes(uint32_t tid, absl::Span<const reader::ThreadEvent> events);

  [[nodiscard]] int64_t WallTime(int64_t time_ns) const;
  [[nodiscard]] int64_t UsualWait(const CallSite& site) const;
  // The pending requests of MPI or of torch.distributed, oldest first.
  [[nodiscard]] std::vector<format::CommEvent> Pending(bool of_torch) const;
  // Describes a thread at `end_ns`, the end of the trace.
  [[nodiscard]] ThreadEnd MakeThread(uint32_t tid,
                                     const CommCalls::FinalState& state,
                                     int64_t end_ns) const;
  // Moves the first process of each rank that never communicated from `others_`
  // to `ranks_`.
  void AddRanksWithoutCalls();
  // These fill in parts of `state_`.
  void AddBegunCollectives();
  void SetFate(const reader::ProcessSummary& summary,
               const std::map<uint32_t, CommCalls::FinalState>& threads);

  const ProcessContext& context_;
  CommCalls& calls_;
  std::vector<EndState> ranks_;
  std::vector<EndState> others_;
  Membership membership_;

  // The state of the process that is being read.
  EndState state_;
  std::map<uint32_t, Request> pending_;  // By request id.
  // The end times of requests whose completion was seen before their start.
  absl::flat_hash_map<uint32_t, int64_t> early_completions_;
  // The longest wait that ended, by (call, scope).
  std::map<std::pair<format::NameId, format::NameId>, int64_t> longest_waits_;
  std::map<uint32_t, FailedWait> failed_waits_;  // By thread id.
  absl::flat_hash_map<uint32_t, OpenScopes> open_scopes_;
  absl::flat_hash_map<uint32_t, PythonLine> python_;  // The latest samples.
  std::optional<int64_t> last_call_ns_;  // The latest time in any call.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATES_H_
