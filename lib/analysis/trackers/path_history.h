// Computes critical paths for the `critical-path` report. It keeps a process's
// recent host intervals and GPU operations, and walks backwards through them,
// always to whatever the current item waited for last.
//
// A host interval is a time that one thread spent at one site: in one scope,
// PyTorch operator and API call. HostTracker produces them.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_PATH_HISTORY_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_PATH_HISTORY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "analysis/names/call_kind.h"
#include "analysis/trackers/host_tracker.h"

namespace gpuprof::analysis {

// What a part of the critical path was spent on. reports/critical_path.cc lists
// the names in the same order.
enum class PathPart : uint8_t {
  kHost,
  kDataLoading,
  kLaunch,  // From the end of a launch call to the start of its work.
  kCompute,
  kCommunication,
  kCopy,
  kGraph,
  kEarlierWork,  // GPU work that was launched before the path begins.
  kBetweenWork,  // From one GPU operation to the next.
  kWakeUp,       // Until a waiting thread resumes.
  kUnknown,      // The records that would explain the time are missing.
};

// The nanoseconds on the path for each part and site. For GPU work, Site::scope
// holds the name of the operation.
using PathTimes = absl::flat_hash_map<std::pair<PathPart, Site>, int64_t>;

// reports/critical_path.cc owns one for each process. It adds the records as
// they arrive, calls Walk() for each period to analyze, such as one iteration
// of the main loop, and then drops what it no longer needs.
class PathHistory {
 public:
  explicit PathHistory(const reader::NameTable& names)
      : call_kinds_(names, KindOfCall) {}

  // Append to the history. Add records in the order in which they are
  // dispatched. `name` labels the work in PathTimes.
  void Add(const HostInterval& interval);
  void Add(const reader::GpuWork& work, format::NameId name);
  void Add(const format::Sync& sync);
  // Makes later walks follow work that was launched before their `begin_ns`,
  // instead of attributing it to kEarlierWork. The report calls this when it
  // analyzes the whole trace, or walks one period in several pieces.
  void IncludeBacklog() { includes_backlog_ = true; }
  // Drops the records that ended before `time_ns`, to bound memory.
  void DropBefore(int64_t time_ns);
  // The number of operations and host intervals held.
  [[nodiscard]] size_t size() const { return ops_.size() + interval_count_; }

  // Attributes all of [begin_ns, end_ns) to parts of the path, and adds the
  // times to `out`. The walk starts from the GPU operation that ends at
  // `end_ns`, or else from the thread `tid`.
  void Walk(int64_t begin_ns, int64_t end_ns, uint32_t tid, PathTimes& out);

 private:
  class Walker;
  using StreamKey = std::pair<uint32_t, uint32_t>;  // Device and stream.

  // A GPU operation. Operations are numbered in the order in which they are
  // added.
  struct Op {
    format::Span span;
    StreamKey stream;
    std::optional<uint64_t> previous;  // Its predecessor in the stream.
    std::optional<format::ApiCall> launch;
    format::NameId name;
    PathPart part;
  };
  struct Thread {
    std::deque<HostInterval> intervals;
    bool has_launches = false;  // Whether the thread has launched GPU work.
    bool has_scopes = false;
  };

  NameCache<CallKind> call_kinds_;
  std::deque<Op> ops_;
  uint64_t dropped_ops_ = 0;  // ops_[i] has the number dropped_ops_ + i.
  // Maps an end time to an operation's number.
  std::multimap<int64_t, uint64_t> by_end_;
  absl::flat_hash_map<StreamKey, uint64_t> last_of_stream_;
  std::map<uint32_t, Thread> threads_;
  size_t interval_count_ = 0;  // Over all threads.
  bool includes_backlog_ = false;
  std::map<int64_t, format::Sync> stream_syncs_;  // By correlation id.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_PATH_HISTORY_H_
