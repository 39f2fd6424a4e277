// Joins NCCL's calls to the kernels that carried them out.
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

// What one GPU did for one call, or for one group of calls.
struct NcclOperation {
  // As in "AllReduce". "SendRecv" stands for sends and receives, and "Group"
  // for a mixture.
  [[nodiscard]] absl::string_view name() const;
  // As nccl-tests has them: the size, and what the bus carries for each byte.
  [[nodiscard]] std::optional<uint64_t> size() const;
  [[nodiscard]] std::optional<double> BusFactor() const;

  // For a group, the first call's, with the bytes of all.
  format::CommEvent exchange;
  // Otherwise only a kernel's name tells what it was.
  bool described = true;
  bool mixed = false;
  uint64_t calls = 1;
  format::NameId scope = format::kNoId;
  int64_t time_ns = 0;
  std::optional<format::Span> on_gpu;
  uint32_t device = format::kNoId;
};

class NcclOperations final : public reader::Visitor {
 public:
  explicit NcclOperations(ProcessContext& context);

  void Subscribe(std::function<void(const NcclOperation&)> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnNcclKernel(const reader::NcclKernel& kernel) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnBreak() override;
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    OnBreak();
  }

 private:
  // NCCL launches nothing until the outermost group ends.
  struct Group {
    size_t depth = 0;
    std::vector<format::CommEvent> exchanges;
    std::vector<reader::LaunchedWork> kernels;
    format::NameId scope = format::kNoId;
    int64_t time_ns = 0;
  };

  void Note(const CommCall& call);
  [[nodiscard]] bool IsLaunchingFor(uint32_t tid) const;
  void Close(Group& group);
  void Dispatch(const NcclOperation& operation) const;

  const ProcessContext& context_;
  CommCalls& calls_;
  absl::flat_hash_map<uint32_t, Group> groups_;  // By thread.
  // By correlation id, for the kernels that are still to be told.
  absl::flat_hash_set<int64_t> joined_;
  absl::flat_hash_map<int64_t, std::pair<format::NameId, size_t>> scopes_;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, format::CommEvent>
      described_;
  std::vector<std::function<void(const NcclOperation&)>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_NCCL_OPERATIONS_H_
