// Links NCCL calls to the kernels that executed them. An NCCL kernel without a
// recorded call becomes an operation too.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_NCCL_OPERATIONS_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_NCCL_OPERATIONS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/communication/calls.h"

namespace gpuprof::analysis {

// What one GPU did for one NCCL call, or for one group of calls.
struct NcclOperation {
  // Returns a name such as "AllReduce". Sends and receives are "SendRecv", and
  // a group of different operations is "Group".
  [[nodiscard]] absl::string_view name() const;
  // The size in bytes as nccl-tests defines it: algbw = size / time.
  [[nodiscard]] std::optional<uint64_t> size() const;
  // The factor that nccl-tests applies: busbw = algbw x factor.
  [[nodiscard]] std::optional<double> BusFactor() const;

  // For a group, the event of the first call, with the bytes of all calls.
  format::CommEvent event;
  // The event of each call. Empty if the calls are not known, or were for
  // several GPUs.
  absl::Span<const format::CommEvent> call_events;
  // If false, only the kind of operation is known, and not its size.
  bool has_details = true;
  bool is_mixed = false;  // A group of different operations.
  // A CUDA graph ran it. The sequence number in `event` is that of the capture.
  bool is_replay = false;
  uint64_t calls = 1;
  format::NameId scope = format::kNoId;
  int64_t time_ns = 0;  // Start of the first call, or else of the kernel.
  std::optional<format::Span> on_gpu;  // Empty if no kernel was recorded.
  uint32_t device = format::kNoId;
  uint32_t stream = format::kNoId;
};

// A tracker that notifies its subscribers of each NcclOperation. Get it with
// context.Use<NcclOperations>(). An operation comes from one of two paths:
// FlushGroup() for recorded calls and the kernels that they launched, and
// OnGpuWork() for any other NCCL kernel.
class NcclOperations final : public reader::Visitor {
 public:
  explicit NcclOperations(ProcessContext& context);

  void Subscribe(std::function<void(const NcclOperation&)> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGraphNode(const format::GraphNode& node) override;
  void OnNcclKernel(const reader::NcclKernel& kernel) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  // Recording was stopped or part of the trace is missing: flushes open groups.
  void OnBreak() override;
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    OnBreak();
  }

 private:
  // A thread's calls up to the outermost ncclGroupEnd, before which NCCL
  // launches nothing. A call outside any group is a group of one.
  struct Group {
    size_t depth = 0;
    std::vector<format::CommEvent> events;
    std::vector<reader::LaunchedWork> kernels;
    std::vector<uint64_t> graph_nodes;  // That a stream capture made of it.
    format::NameId scope = format::kNoId;
    int64_t time_ns = 0;
  };

  void OnCall(const CommCall& call);
  // Whether the thread is inside an NCCL call that has operations to launch.
  [[nodiscard]] bool IsInNcclLaunch(uint32_t tid) const;
  // Dispatches one operation for each GPU that the group used, and empties it.
  void FlushGroup(Group& group);
  void Dispatch(const NcclOperation& operation) const;

  const ProcessContext& context_;
  CommCalls& calls_;
  absl::flat_hash_map<uint32_t, Group> groups_;  // By thread.
  // The correlation ids of kernels that belong to a group and have not reached
  // OnGpuWork() yet.
  absl::flat_hash_set<int64_t> grouped_;
  // By correlation id: the scope of a launch, and how much of its GPU work has
  // not reached OnGpuWork() yet.
  absl::flat_hash_map<int64_t, std::pair<format::NameId, size_t>>
      launch_scopes_;
  // The details that another tool recorded for a kernel, by (start time,
  // correlation id).
  absl::flat_hash_map<std::pair<int64_t, int64_t>, format::CommEvent>
      kernel_events_;
  // The operations that CUDA graphs replay, by node.
  absl::flat_hash_map<uint64_t, NcclOperation> captured_;
  std::vector<std::function<void(const NcclOperation&)>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_NCCL_OPERATIONS_H_
