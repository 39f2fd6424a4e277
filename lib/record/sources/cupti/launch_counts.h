// Counts kernel and graph launches in CUPTI's API callbacks. The callbacks keep
// working when activity records are lost, so the counts reveal such losses.
// callbacks.cc updates SharedState::launches, and MissingLaunchCounter compares
// those counts with the records.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_COUNTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_COUNTS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_set.h"

namespace gpuprof::cupti {

struct Launches {
  [[nodiscard]] int64_t total() const { return kernels + graphs; }

  int64_t kernels = 0;
  int64_t graphs = 0;
  // Graph launches that have not returned. Their work may have records already.
  int64_t graphs_in_progress = 0;
};

// Thread-safe.
class LaunchCounts {
 public:
  // Resets the counts for a new recording window (start() to stop()). Windows
  // are numbered from 1.
  void Reset();
  [[nodiscard]] int64_t window() const { return window_; }
  // Returns the successful launches in this window, except those made during a
  // stream capture.
  [[nodiscard]] Launches Read() const;

  // Counts nothing while any stream is being captured, because the launch may
  // only add a node to the graph.
  void CountKernelLaunch();
  // Counts nothing during a stream capture. Also counts nothing if the process
  // has made stream captures but none of them contained a kernel: the launched
  // graph may then have no kernel, and produce no record.
  void CountGraphLaunch();
  void EnterGraphLaunch() { ++graphs_in_progress_; }
  void LeaveGraphLaunch() { --graphs_in_progress_; }
  void OnCaptureBegin() {
    ++captures_;
    has_captured_ = true;
  }
  void OnCaptureEnd();

  [[nodiscard]] bool is_capturing() const { return captures_ > 0; }
  // Whether any stream capture has been seen in this process.
  [[nodiscard]] bool has_captured() const { return has_captured_; }

  // A set of the correlation ids of at least the latest 65,536 graph launches.
  // RecordDecoder uses it to detect graph nodes to which CUPTI gave a wrong id.
  void AddGraphLaunchId(uint32_t id);
  [[nodiscard]] bool IsGraphLaunchId(uint32_t id);

 private:
  // The kernel count is sharded by thread to avoid contention on one cache
  // line.
  struct alignas(64) Shard {
    std::atomic<int64_t> kernels = 0;
  };

  std::array<Shard, 16> shards_;
  std::atomic<int64_t> window_ = 0;
  std::atomic<int64_t> graphs_ = 0;
  std::atomic<int64_t> graphs_in_progress_ = 0;
  std::atomic<int> captures_ = 0;  // Captures in progress, on any stream.
  // These two are not reset between windows.
  std::atomic<bool> has_captured_ = false;
  std::atomic<bool> has_captured_kernel_ = false;
  std::mutex ids_mutex_;
  absl::flat_hash_set<uint32_t> newer_ids_;
  absl::flat_hash_set<uint32_t> older_ids_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_COUNTS_H_
