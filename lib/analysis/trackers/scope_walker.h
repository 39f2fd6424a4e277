// Sums a process's scopes and ranges into a ScopeTree, and attributes to each
// the GPU work that was launched inside it. The reports `scopes`, `tree` and
// `operators` use it.
//
// A scope is a named interval that nests on its thread. A range need not nest,
// and may end on another thread. An instance is one execution of either. Self
// time is a scope's duration minus that of its children.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_WALKER_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_WALKER_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/totals/scope_tree.h"
#include "analysis/trackers/argument_groups.h"

namespace gpuprof::analysis {

// Get the process's instance with context.Use<ScopeWalker>(), and read tree()
// and ops() from EndProcess() or later.
class ScopeWalker final : public reader::Visitor {
 public:
  // Counts of the GPU operations (kernels, copies and so on) that the user
  // selected with --from, --to and --device.
  struct Ops {
    void Serialize(auto& archive) { archive(all, with_call, outside_scopes); }

    uint64_t all = 0;
    uint64_t with_call = 0;       // Those whose launch call was recorded.
    uint64_t outside_scopes = 0;  // Those launched outside any scope or range.
  };

  explicit ScopeWalker(ProcessContext& context)
      : selection_(context.selection()),
        groups_(context.Use<ArgumentGroups>()),
        totals_only_(context.process().totals_only),
        has_gpu_sums_(context.process().summary_interval_ns != 0 &&
                      selection_.filter.devices.empty()) {}

  // Makes a node for each path of nested scopes. By default every scope is a
  // root, so that memory grows only with the number of names.
  void KeepPaths() { keeps_paths_ = true; }

  ScopeTree& tree() { return tree_; }
  Ops& ops() { return ops_; }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnRange(const format::Range& range, reader::RangeChange change) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  // The GPU work launched inside one instance.
  struct Launched {
    void Add(const Launched& other);
    void Add(const reader::LaunchedWork& work);
    void AddTo(ScopeTotals& totals) const;

    uint64_t ops = 0;
    uint64_t ns = 0;               // The sum of the durations.
    int64_t first_ns = INT64_MAX;  // The earliest start.
    int64_t last_ns = INT64_MIN;   // The latest end.
  };
  // An open scope or range.
  struct Instance {
    uint32_t node = ScopeTree::kNoParent;
    bool gpu_recorded = false;  // Whether GPU tracing was on when it began.
    bool is_wanted = true;      // Whether it passes --where.
    int64_t begin_ns = 0;
    int64_t children_ns = 0;  // The time to exclude from its self time.
    Launched launched;
  };
  // The open scopes of one thread. instances[0] is a sentinel for the thread
  // itself, and instances[depth] is the innermost scope. The entries after it
  // are kept for reuse, and their `launched` is empty.
  struct Stack {
    std::vector<Instance> instances = std::vector<Instance>(1);
    size_t depth = 0;
  };

  // The fast path of HandleEvent, which keeps its state in registers. It does
  // not test times, so it is used only without --from, --to, --by and --where.
  // It handles the common events: the begin of a scope that has no number
  // attached, if `stack` need not grow for it, and the normal end of a scope
  // that launched no GPU work. Returns the first event that it did not handle.
  const reader::ThreadEvent* HandlePlainEvents(Stack& stack,
                                               const reader::ThreadEvent* event,
                                               const reader::ThreadEvent* end);
  void HandleEvent(Stack& stack, const reader::ThreadEvent& event);
  // The program can attach a number to a scope or range, such as an NVTX
  // payload. These update the minimum and maximum of that number in `node`.
  void RecordValue(uint32_t node, const reader::ThreadEvent& begin);
  void RecordValue(uint32_t node, const format::Range& range);
  // Adds an instance to its node's totals. For an instance that is still open,
  // `end_ns` is when it was last seen. `owns_launches` says whether the GPU
  // work that its thread launched in the meantime counts as the instance's.
  // That is true for every scope, but for a range only if it ended on the
  // thread that began it.
  void AddInstance(const Instance& instance, int64_t end_ns, bool is_closed,
                   bool owns_launches);
  // Adds instances that the trace holds only as a sum, and returns their node.
  // Unsuccessful MPI polls are recorded that way, and so are all scopes of a
  // `totals_only_` process.
  uint32_t AddTotal(uint32_t parent, const format::Total& total,
                    format::NameId group = format::kNoId);
  // Adds the work of a graph launch to the scopes in which it was captured.
  void AddReplay(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched);
  void PopScope(Stack& stack, const reader::ThreadEvent& end);
  // The thread's events from `from_ns` to `until_ns` are missing. Takes that
  // time out of the self time of the open scopes, because they may have spent
  // it in child scopes.
  static void ExcludeFromSelfTime(Stack& stack, int64_t from_ns,
                                  int64_t until_ns);

  const Selection& selection_;
  ArgumentGroups& groups_;
  bool totals_only_;  // The process recorded a summary.
  // Whether a summary gives the GPU work of each scope. That of format 1.0 does
  // not, and none can tell the GPUs apart for --device.
  bool has_gpu_sums_;
  bool keeps_paths_ = false;
  ScopeTree tree_;
  absl::flat_hash_map<uint32_t, Stack> stacks_;  // By thread.
  // The open ranges, by the thread that began them and then by id.
  absl::flat_hash_map<uint32_t, absl::flat_hash_map<int64_t, Instance>> ranges_;
  Ops ops_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_WALKER_H_
