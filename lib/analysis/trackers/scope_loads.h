// Measures the load that each scope puts on one process, so that ranks can be
// compared. A scope's duration is a poor measure, because a rank that has
// little to do spends the difference waiting. So the tracker also sums the
// waiting inside each scope, and the GPU work that the scope launched.
//
// A thread waits while it communicates (MPI, NCCL or torch.distributed), and
// while it is in a GPU call that synchronizes or copies. A range, which is a
// scope that need not nest, counts as a scope.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_LOADS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_LOADS_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "analysis/framework/process_context.h"
#include "analysis/util/name_cache.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// The sums over all instances of one scope, on all threads. An instance that
// never ended counts until it was last seen.
struct ScopeLoad {
  void Serialize(auto& archive) {
    archive(total_ns, waiting_ns, gpu_ns, name, was_entered, communicates,
            knows_waiting, knows_gpu);
  }
  ScopeLoad& operator+=(const ScopeLoad& other);

  WideInt total_ns = 0;
  WideInt waiting_ns = 0;
  // The duration of the GPU work that the scope launched. Communication kernels
  // are left out, because they mostly wait.
  WideInt gpu_ns = 0;
  // The scope's name, without PyTorch's step number and tensor shapes, which
  // can differ between ranks that run the same code.
  format::NameId name = format::kNoId;
  bool was_entered = false;   // An instance began between --from and --to.
  bool communicates = false;  // The scope is itself a communication call.
  // False if the trace lacks the events to compute `waiting_ns`, or `gpu_ns`.
  bool knows_waiting = true;
  bool knows_gpu = true;
};

// Get the process's instance with context.Use<ScopeLoads>(), and read loads()
// from EndProcess() or later. It measures nothing in a process without a rank.
class ScopeLoads final : public reader::Visitor {
 public:
  // One contribution to a ScopeLoad's sums, with the time at which it began.
  struct Part {
    enum Kind : uint8_t { kTotal, kWaiting, kGpu };

    Kind kind;
    // Each wait and each piece of GPU work is published once for every scope
    // around it, and once with kNoId.
    format::NameId scope;
    uint32_t tid;
    int64_t begin_ns;  // For kGpu, the time of the launch.
    int64_t ns;
  };

  explicit ScopeLoads(ProcessContext& context);

  // The subscriber receives each part when it is complete, whatever --from and
  // --to say. The parts are not in time order. A process that recorded only
  // totals by name, instead of individual events, has no parts.
  void Subscribe(std::function<void(const Part&)> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  // Publishes the scopes and waits that are still open, as if they ended at
  // `until_ns`. They are published again, in full, when they do end.
  void PublishOpen(int64_t until_ns) const;

  [[nodiscard]] const std::vector<ScopeLoad>& loads() const { return loads_; }
  // Whether GPU work was recorded without any API calls, as it is with
  // GPUPROF_GPU_DETAIL=kernels. Waits and launches are then unknown.
  [[nodiscard]] bool lacks_gpu_calls() const {
    return (has_gpu_work_ || has_summed_gpu_work_) && !has_gpu_calls_;
  }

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
  // An open scope or range.
  struct Instance {
    uint32_t load;  // The index in `loads_`.
    int64_t begin_ns;
    int64_t waited_before_ns;  // Thread::waited_ns when it began.
  };
  struct Thread {
    std::vector<Instance> scopes;                   // Outermost first.
    absl::flat_hash_map<int64_t, Instance> ranges;  // By id.
    size_t open_calls = 0;  // How many of `scopes` communicate.
    int64_t waited_ns = 0;  // The thread's total waiting so far.
    int64_t gpu_wait_end_ns = INT64_MIN;
  };
  // A launch call whose GPU work has not all been dispatched yet.
  struct Launch {
    absl::InlinedVector<Instance, 4> around;
    size_t pending = 0;
  };

  // Returns the index of the name's entry in `loads_`, which it adds if needed.
  uint32_t LoadOf(format::NameId name);
  // Returns the thread's open scopes and ranges.
  [[nodiscard]] absl::InlinedVector<Instance, 4> OpenOn(uint32_t tid) const;
  void EndScope(uint32_t tid, Thread& thread, const reader::ThreadEvent& end);
  void AddInstance(uint32_t tid, const Thread& thread, const Instance& instance,
                   int64_t end_ns);
  // Ignores a wait inside a communication call, which counts as a whole.
  void AddWait(uint32_t tid, Thread& thread, int64_t begin_ns, int64_t ns);
  // Adds unsuccessful calls such as MPI_Test, which are recorded as one sum.
  void AddPolls(uint32_t tid, Thread& thread, const reader::ThreadEvent& event);
  void Publish(const Part& part) const;
  // Publishes `part`, and a copy for each scope in `around`.
  void PublishInside(absl::Span<const Instance> around, Part part) const;

  const ProcessContext& context_;
  const bool has_rank_;
  NameCache<uint32_t> load_of_;
  NameCache<bool> waits_for_gpu_;  // By the name of an API call.
  std::vector<ScopeLoad> loads_;
  absl::flat_hash_map<format::NameId, uint32_t> index_;  // By ScopeLoad::name.
  absl::flat_hash_map<uint32_t, Thread> threads_;
  absl::flat_hash_map<int64_t, Launch> launches_;  // By correlation id.
  bool has_gpu_calls_ = false;
  bool has_gpu_work_ = false;
  // Whether blocking GPU calls, or GPU work, were recorded only as totals by
  // name, which cannot be attributed to a scope.
  bool has_summed_gpu_waits_ = false;
  bool has_summed_gpu_work_ = false;
  std::vector<std::function<void(const Part&)>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_SCOPE_LOADS_H_
