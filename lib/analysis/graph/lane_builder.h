// Turns the events of one process, as they are read, into the lanes of the
// job's dependency graph. A lane is a host thread or GPU stream, stored as
// consecutive intervals (lanes.h). The builder sums a thread's time by place
// (path of nested scopes), and appends the sums to the lane at each cut: a
// point on which another lane may depend, such as a launch or an MPI call.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_LANE_BUILDER_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_LANE_BUILDER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/communication/calls.h"
#include "analysis/graph/lane_writer.h"
#include "analysis/graph/stream_lanes.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {

// A tracker that JobGraph uses. It ignores all events until Enable() is called.
class LaneBuilder final : public reader::Visitor {
 public:
  explicit LaneBuilder(ProcessContext& context);

  void Enable() { is_enabled_ = true; }
  // Returns the lanes, or nullopt if all are empty. Call it once the process
  // has been read.
  std::optional<ProcessLanes> Finish(const reader::ProcessSummary& summary);

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnStackSample(const format::StackSample& sample) override;
  void OnPythonSample(const format::PythonSample& sample) override;
  void OnBreak() override;

 private:
  // What a scope's name stands for. kAutograd is the outermost scope on the
  // thread that runs PyTorch's backward pass. kInit and kFinalize are the calls
  // MPI_Init and MPI_Finalize, and kCall is any other communication call.
  enum class Role : uint8_t { kScope, kAutograd, kCall, kInit, kFinalize };
  // The MPI or torch.distributed call that a thread is in.
  struct Call {
    // The number of open scopes, counting the call's own and those nested in
    // it. Zero if the thread is in no call.
    size_t depth = 0;
    uint32_t place = 0;
    Interval::Kind kind = Interval::kBlocked;
    int64_t begin_ns = 0;
    Role role = Role::kCall;
  };
  struct Thread {
    uint32_t lane = 0;
    reader::ScopeStack<uint32_t> places;
    // The place of time outside any scope: the function of the latest sample.
    uint32_t sampled_place = 0;
    Call call;
    int64_t now_ns = 0;  // Time has been attributed up to here.
    // The time since the last cut: `times` by place, and `polled_ns` in
    // unsuccessful polls such as MPI_Test.
    std::vector<std::pair<uint32_t, int64_t>> times;
    int64_t polled_ns = 0;
    uint32_t period = 0;
    // Recording was stopped, or part of the trace is missing, since the
    // thread's last event.
    bool is_after_break = false;
    // The thread runs PyTorch's backward pass.
    bool is_autograd = false;
    bool is_in_graph = false;  // See ProcessLanes::lanes.
    // By place: whether the thread has spent time there.
    std::vector<bool> has_place;
  };

  Thread& ThreadOf(uint32_t tid, int64_t time_ns);
  void AddToGraph(Thread& thread);
  static uint32_t PlaceOf(const Thread& thread);
  // Attributes the thread's time up to `time_ns` to its current place.
  void Advance(Thread& thread, int64_t time_ns);
  void AddTime(Thread& thread, int64_t time_ns);
  // Appends the time since the last cut to the thread's lane. With
  // `keeps_polls`, the time in unsuccessful polls is left to count as part of
  // the next communication call.
  void Cut(Thread& thread, bool keeps_polls = false);
  // Appends the time up to `time_ns` as kExcluded.
  void Exclude(Thread& thread, int64_t time_ns);
  // Makes the time up to `time_ns` a wait for the thread that launched last, if
  // control has passed between PyTorch's backward thread and the thread that
  // called backward().
  void WaitForHandOver(Thread& thread, int64_t time_ns);

  void OnEvent(Thread& thread, const reader::ThreadEvent& event);
  void OnEventInCall(Thread& thread, const reader::ThreadEvent& event);
  static void NoteCommEvent(Call& call, const format::CommEvent& event);
  // Begins a new period, a part of the run within which ranks are compared, if
  // `event` is a collective of all ranks.
  void UpdatePeriod(const format::CommEvent& event);
  void EndCall(Thread& thread, const reader::ThreadEvent& end);
  // Empties the lanes of the threads that are not part of the graph.
  void DropOtherThreads();

  const ProcessContext& context_;
  bool is_enabled_ = false;
  LaneWriter writer_;
  StreamLanes streams_;
  NameCache<Role> roles_;
  // The selected time, on the trace's clock.
  int64_t from_ns_;
  int64_t to_ns_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  // By place: its index in the current thread's `times`. All threads share
  // these hints, so an index is checked before use.
  std::vector<uint32_t> slots_;
  uint32_t period_ = 0;
  // The sequence number of the latest collective of each communicator that has
  // all ranks. Their sum is the period, on which all ranks agree.
  std::map<uint64_t, uint64_t> sequences_;
  // The latest launch, and whether PyTorch's backward thread made it.
  std::optional<LanePoint> last_launch_;
  bool autograd_launched_last_ = false;
  // The begin of the run, if MPI_Init was seen. The end of the run, if
  // MPI_Finalize or a call that never returned was seen.
  std::optional<int64_t> begin_ns_;
  std::optional<LanePoint> end_;
  bool has_finalized_ = false;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_LANE_BUILDER_H_
