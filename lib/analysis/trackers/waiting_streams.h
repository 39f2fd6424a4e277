// The streams whose work had not ended when recording did.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_WAITING_STREAMS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_WAITING_STREAMS_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

struct WaitingStream {
  void Serialize(auto& archive) {
    archive(process, device, stream, kernel, scope, for_ns, queued, is_stuck);
  }

  // As in "the kernel step on stream 7 of GPU 0".
  [[nodiscard]] std::string Describe() const;

  format::Process process;
  uint32_t device = 0;
  uint32_t stream = 0;
  // Of its first unfinished work. Each is empty if there is none.
  std::string kernel;
  std::string scope;
  int64_t for_ns = 0;   // Since that work could have started.
  uint64_t queued = 0;  // Behind it.
  // It is not merely the work that a busy GPU happened to be running.
  bool is_stuck = false;
};

class WaitingStreams final : public JobTracker {
 public:
  explicit WaitingStreams(const ProcessContext& context) : context_(context) {}

  // For after the merging.
  [[nodiscard]] const std::vector<WaitingStream>& streams() const {
    return streams_;
  }

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(WaitingStreams& later);
  void Serialize(reader::Archive& archive) override { archive(streams_); }

 private:
  struct Open {
    format::Span span;
    format::OpenWork first;
    uint64_t queued = 0;
  };

  const ProcessContext& context_;
  // Of this process. The streams go by device, context and id.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Open> open_;
  absl::flat_hash_map<format::NameId, int64_t> longest_ns_;  // By kernel.
  int64_t last_end_ns_ = INT64_MIN;  // Of any finished work.
  std::vector<WaitingStream> streams_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_WAITING_STREAMS_H_
