#include "record/sources/cupti/launch_counts.h"

#include <pthread.h>

#include <utility>

#include "absl/hash/hash.h"

namespace gpuprof::cupti {

void LaunchCounts::Reset() {
  for (Stripe& stripe : stripes_) stripe.kernels = 0;
  ++window_;
  graphs_ = 0;
  graphs_in_progress_ = 0;
  captures_ = 0;
  const std::scoped_lock lock(ids_mutex_);
  newer_ids_.clear();
  older_ids_.clear();
}

Launches LaunchCounts::Read() const {
  // In this order, so that a launch that returns meanwhile is in one of the
  // two.
  Launches launches = {.graphs_in_progress = graphs_in_progress_};
  launches.graphs = graphs_;
  for (const Stripe& stripe : stripes_) launches.kernels += stripe.kernels;
  return launches;
}

void LaunchCounts::NoteKernelLaunch() {
  if (captures_ != 0) {
    has_captured_a_kernel_ = true;
    return;
  }
  ++stripes_[absl::HashOf(pthread_self()) % stripes_.size()].kernels;
}

void LaunchCounts::NoteGraphLaunch() {
  if (captures_ == 0 && (has_captured_a_kernel_ || !has_captured_)) ++graphs_;
}

void LaunchCounts::NoteCaptureEnd() {
  if (captures_-- > 0) return;
  // The capture began before the recording, so any launch so far may be its.
  ++captures_;
  for (Stripe& stripe : stripes_) stripe.kernels = 0;
}

void LaunchCounts::NoteGraphLaunchId(uint32_t id) {
  constexpr size_t kIdsKept = size_t{1} << 16;
  const std::scoped_lock lock(ids_mutex_);
  if (newer_ids_.size() == kIdsKept) older_ids_ = std::exchange(newer_ids_, {});
  newer_ids_.insert(id);
}

bool LaunchCounts::IsGraphLaunchId(uint32_t id) {
  const std::scoped_lock lock(ids_mutex_);
  return newer_ids_.contains(id) || older_ids_.contains(id);
}

}  // namespace gpuprof::cupti
