// Numbers the paths of nested scopes, and keeps for each thread the recent
// times at which its path changed. Both have a size limit.
// A path is a scope with its enclosing scopes. A summary uses this history to
// find the scope that launched a kernel, whose record arrives later.
#include "record/encoder/scope_paths.h"

#include <algorithm>
#include <iterator>

namespace gpuprof::recorder {
namespace {

constexpr size_t kMaxPaths = size_t{1} << 18;
// 12 MiB, which is half a million scopes.
constexpr size_t kMaxChanges = size_t{1} << 20;

}  // namespace

uint32_t ScopePaths::Child(uint32_t parent, uint32_t name) {
  if (const auto found = ids_.find({parent, name}); found != ids_.end()) {
    return found->second;
  }
  if (parent == kUnknown || paths_.size() == kMaxPaths) return kUnknown;
  paths_.push_back({parent, name});
  return ids_[{parent, name}] = paths_.size() - 1;
}

void ScopePaths::ForgetOldest(Thread& thread) {
  thread.changes.pop_front();
  thread.known_from_ns = thread.changes.front().time_ns;
  --changes_;
}

void ScopePaths::Enter(uint32_t tid, int64_t time_ns, uint32_t path) {
  Thread& thread = threads_[tid];
  thread.changes.push_back({time_ns, path});
  // At the limit, a thread keeps at least this many changes, so that a thread
  // with many scopes does not displace those of a thread that launches kernels.
  constexpr size_t kMinChanges = 4096;
  if (++changes_ > kMaxChanges && thread.changes.size() > kMinChanges) {
    ForgetOldest(thread);
  }
}

uint32_t ScopePaths::PathAt(uint32_t tid, int64_t time_ns) const {
  if (time_ns < known_from_ns_) return kUnknown;
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return kRoot;
  const Thread& thread = found->second;
  if (time_ns < thread.known_from_ns) return kUnknown;
  const auto later = std::ranges::partition_point(
      thread.changes,
      [time_ns](const Change& change) { return change.time_ns <= time_ns; });
  return later == thread.changes.begin() ? kRoot : std::prev(later)->path;
}

void ScopePaths::ForgetBefore(int64_t time_ns) {
  known_from_ns_ = time_ns;
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    Thread& thread = entry->second;
    while (thread.changes.size() > 1 && thread.changes[1].time_ns <= time_ns) {
      ForgetOldest(thread);
    }
    const Change& last = thread.changes.back();
    if (last.path == kRoot && last.time_ns <= time_ns) {
      --changes_;
      threads_.erase(entry++);
    } else {
      ++entry;
    }
  }
}

}  // namespace gpuprof::recorder
