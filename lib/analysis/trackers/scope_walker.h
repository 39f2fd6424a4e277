// Follows each thread's scopes, and gives them the GPU work launched inside.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_WALKER_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_WALKER_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/totals/scope_tree.h"

namespace gpuprof::analysis {

class ScopeWalker final : public reader::Visitor {
 public:
  struct Ops {
    void Serialize(auto& archive) { archive(all, with_call, outside_scopes); }

    uint64_t all = 0;
    uint64_t with_call = 0;
    uint64_t outside_scopes = 0;
  };

  explicit ScopeWalker(const ProcessContext& context)
      : selection_(context.selection()),
        totals_only_(context.process().totals_only) {}

  // Without it every scope is a root, and memory follows the names alone.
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

 private:
  struct Launched {
    void Add(const Launched& other);

    uint64_t ops = 0;
    uint64_t ns = 0;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
  };
  struct Instance {
    uint32_t node = ScopeTree::kNoParent;
    bool gpu_recorded = false;
    int64_t begin_ns = 0;
    int64_t children_ns = 0;
    Launched launched;
  };
  // Its first instance stands for the thread itself. Those above `depth` have
  // ended, and have launched nothing.
  struct Stack {
    std::vector<Instance> instances = std::vector<Instance>(1);
    size_t depth = 0;
  };

  // Takes events for as long as they are of the commonest kinds, and returns
  // the first that is not.
  const reader::ThreadEvent* TakePlain(Stack& stack,
                                       const reader::ThreadEvent* event,
                                       const reader::ThreadEvent* end);
  void Take(Stack& stack, const reader::ThreadEvent& event);
  void NoteValue(uint32_t node, const reader::ThreadEvent& begin);
  void NoteValue(uint32_t node, const format::Range& range);
  // For an open instance, `end_ns` is when it was last seen.
  void Count(const Instance& instance, int64_t end_ns, bool closed,
             bool owns_launches);
  // Returns its node.
  uint32_t AddSum(uint32_t parent, const format::Total& total);
  void End(Stack& stack, const reader::ThreadEvent& end);
  static void ExcludeFromSelfTime(Stack& stack, int64_t from_ns,
                                  int64_t until_ns);

  const Selection& selection_;
  bool totals_only_;
  bool keeps_paths_ = false;
  ScopeTree tree_;
  absl::flat_hash_map<uint32_t, Stack> stacks_;
  // By the thread that began them, then by id.
  absl::flat_hash_map<uint32_t, absl::flat_hash_map<int64_t, Instance>> ranges_;
  Ops ops_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_WALKER_H_
