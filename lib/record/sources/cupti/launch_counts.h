// Counts launches in CUPTI's callbacks, which go on when its records do not.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_COUNTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_COUNTS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_set.h"

namespace gpuprof::cupti {

struct Launches {
  int64_t kernels = 0;
  int64_t graphs = 0;
  // Graph launches that have not returned. Their work may have records already.
  int64_t graphs_in_progress = 0;
};

// Thread-safe.
class LaunchCounts {
 public:
  // Begins a recording window. The first has number 1.
  void Reset();
  [[nodiscard]] int64_t window() const { return window_; }
  // Launches that have succeeded, other than those during a stream capture.
  [[nodiscard]] Launches Read() const;

  void NoteKernelLaunch();
  // It is not counted if all graphs that were seen to be captured have no
  // kernel.
  void NoteGraphLaunch();
  void EnterGraphLaunch() { ++graphs_in_progress_; }
  void LeaveGraphLaunch() { --graphs_in_progress_; }
  void NoteCaptureBegin() {
    ++captures_;
    has_captured_ = true;
  }
  void NoteCaptureEnd();

  [[nodiscard]] bool has_captured() const { return has_captured_; }

  // The correlation ids of at least the latest 65,536 graph launches.
  void NoteGraphLaunchId(uint32_t id);
  [[nodiscard]] bool IsGraphLaunchId(uint32_t id);

 private:
  // Threads that launch at once should not share a cache line.
  struct alignas(64) Stripe {
    std::atomic<int64_t> kernels = 0;
  };

  std::array<Stripe, 16> stripes_;
  std::atomic<int64_t> window_ = 0;
  std::atomic<int64_t> graphs_ = 0;
  std::atomic<int64_t> graphs_in_progress_ = 0;
  std::atomic<int> captures_ = 0;  // In progress, on any stream.
  // These two outlast a window.
  std::atomic<bool> has_captured_ = false;
  std::atomic<bool> has_captured_a_kernel_ = false;
  std::mutex ids_mutex_;
  absl::flat_hash_set<uint32_t> newer_ids_;
  absl::flat_hash_set<uint32_t> older_ids_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_COUNTS_H_
