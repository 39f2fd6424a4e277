// Finds the GPU streams that still had unfinished work when recording ended.
// The `hang` report and the `stuck-kernel` rule use it.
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

// One stream with unfinished work.
struct WaitingStream {
  void Serialize(auto& archive) {
    archive(process, device, stream, kernel, scope, for_ns, queued, is_stuck);
  }

  // Returns text such as "the kernel saxpy on stream 7 of GPU 0".
  [[nodiscard]] std::string Describe() const;

  format::Process process;
  uint32_t device = 0;
  uint32_t stream = 0;
  // The kernel of the first unfinished operation, and the scopes around its
  // launch. Each is empty if there is none.
  std::string kernel;
  std::string scope;
  int64_t for_ns = 0;   // The time since that operation could have started.
  uint64_t queued = 0;  // The number of operations behind it.
  // Whether the operation appears to hang, as opposed to being what a busy GPU
  // happened to be running.
  bool is_stuck = false;
};

// Get this tracker with context.Use<WaitingStreams>(). Its input is the
// OpenWork records, in which the recorder lists the operations that were
// launched but have not been seen to end.
class WaitingStreams final : public JobTracker {
 public:
  explicit WaitingStreams(const ProcessContext& context) : context_(context) {}

  // The streams of the whole job. Valid after merging.
  [[nodiscard]] const std::vector<WaitingStream>& streams() const {
    return streams_;
  }

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(WaitingStreams& later);
  void Serialize(reader::Archive& archive) override { archive(streams_); }

 private:
  // The latest list of one stream's unfinished work.
  struct OpenStream {
    format::Span span;
    format::OpenWork first;
    uint64_t queued = 0;
  };

  const ProcessContext& context_;
  // This process's streams, by device, context and stream id.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, OpenStream> open_;
  // The longest finished launch of each kernel.
  absl::flat_hash_map<format::NameId, int64_t> longest_ns_;
  int64_t last_end_ns_ = INT64_MIN;  // The latest end of any GPU work.
  std::vector<WaitingStream> streams_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_WAITING_STREAMS_H_
