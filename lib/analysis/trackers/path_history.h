// The recent past of a process, and the walk back through it along whatever
// each thing had waited for last.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_PATH_HISTORY_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_PATH_HISTORY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/names/call_kind.h"
#include "analysis/trackers/host_tracker.h"

namespace gpuprof::analysis {

enum class PathPart : uint8_t {
  kHost,
  kDataLoading,
  kLaunch,
  kCompute,
  kCommunication,
  kCopy,
  kGraph,
  kEarlierWork,
  kBetweenWork,
  kWakeUp,
  kUnknown,
};

// GPU work is named by the site's scope.
using PathTimes = absl::flat_hash_map<std::pair<PathPart, Site>, int64_t>;

class PathHistory {
 public:
  explicit PathHistory(const reader::NameTable& names)
      : call_kinds_(names, KindOfCall) {}

  void Add(const HostInterval& stay);
  void Add(const reader::GpuWork& work, format::NameId name);
  void Add(const format::Sync& sync);
  // From now on, work that was launched before a walk's begin counts as its
  // own.
  void FollowBacklog() { follows_backlog_ = true; }
  // Drops what had ended by then.
  void Forget(int64_t time_ns);
  [[nodiscard]] size_t size() const { return ops_.size() + stays_; }

  // Shares the time out, starting from the work that ends with it, or else from
  // the thread.
  void Walk(int64_t begin_ns, int64_t end_ns, uint32_t tid, PathTimes& out);

 private:
  class Walker;
  using StreamKey = std::pair<uint32_t, uint32_t>;

  struct Op {
    format::Span span;
    StreamKey stream;
    std::optional<uint64_t> previous;  // The number of the stream's last.
    std::optional<format::ApiCall> launch;
    format::NameId name;
    PathPart part;
  };
  struct Thread {
    std::deque<HostInterval> stays;
    bool launches = false;
    bool has_scopes = false;
  };

  NameCache<CallKind> call_kinds_;
  std::deque<Op> ops_;
  uint64_t forgotten_ops_ = 0;
  std::multimap<int64_t, uint64_t> by_end_;
  absl::flat_hash_map<StreamKey, uint64_t> last_of_stream_;
  std::map<uint32_t, Thread> threads_;
  size_t stays_ = 0;
  bool follows_backlog_ = false;
  std::map<int64_t, format::Sync> stream_syncs_;  // By correlation id.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_PATH_HISTORY_H_
