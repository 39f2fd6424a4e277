// Counts the kernel and graph launches that CUPTI's API callbacks see in one
// window (start() to stop()), so that missing activity records can be detected.
// Launches during a stream capture are not counted, because they may only add a
// node to a graph.
#include "record/sources/cupti/launch_counts.h"

#include <pthread.h>

#include <utility>

#include "absl/hash/hash.h"

namespace gpuprof::cupti {

void LaunchCounts::Reset() {
  for (Shard& shard : shards_) shard.kernels = 0;
  ++window_;
  graphs_ = 0;
  graphs_in_progress_ = 0;
  captures_ = 0;
  const std::scoped_lock lock(ids_mutex_);
  newer_ids_.clear();
  older_ids_.clear();
}

Launches LaunchCounts::Read() const {
  // Read in this order, so that a graph launch that returns concurrently is in
  // at least one of the two counts.
  Launches launches = {.graphs_in_progress = graphs_in_progress_};
  launches.graphs = graphs_;
  for (const Shard& shard : shards_) launches.kernels += shard.kernels;
  return launches;
}

void LaunchCounts::CountKernelLaunch() {
  if (captures_ != 0) {
    has_captured_kernel_ = true;
    return;
  }
  ++shards_[absl::HashOf(pthread_self()) % shards_.size()].kernels;
}

void LaunchCounts::CountGraphLaunch() {
  if (captures_ == 0 && (has_captured_kernel_ || !has_captured_)) ++graphs_;
}

void LaunchCounts::OnCaptureEnd() {
  if (captures_-- > 0) return;
  // No capture was counted as in progress, so this one began before the window.
  // Any launch counted so far may have been captured instead of executed.
  ++captures_;
  for (Shard& shard : shards_) shard.kernels = 0;
}

void LaunchCounts::AddGraphLaunchId(uint32_t id) {
  constexpr size_t kMaxIds = size_t{1} << 16;
  const std::scoped_lock lock(ids_mutex_);
  // Two generations bound the memory: when the newer is full, it replaces the
  // older.
  if (newer_ids_.size() == kMaxIds) older_ids_ = std::exchange(newer_ids_, {});
  newer_ids_.insert(id);
}

bool LaunchCounts::IsGraphLaunchId(uint32_t id) {
  const std::scoped_lock lock(ids_mutex_);
  return newer_ids_.contains(id) || older_ids_.contains(id);
}

}  // namespace gpuprof::cupti
