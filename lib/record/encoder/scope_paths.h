// Remembers which scopes were open on each thread during the last seconds, so
// that a summary can attribute GPU work to the scopes around its launch. CUPTI
// delivers a launch's record up to two flush intervals after the call.
//
// A path is a scope together with the chain of scopes that enclose it.
#ifndef GPUPROF_LIB_RECORD_ENCODER_SCOPE_PATHS_H_
#define GPUPROF_LIB_RECORD_ENCODER_SCOPE_PATHS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"

namespace gpuprof::recorder {

// Only the drain thread uses it.
class ScopePaths {
 public:
  // The path of a thread that has no open scope.
  static constexpr uint32_t kRoot = 0;
  // Stands for every path that did not fit in the table, and its descendants.
  static constexpr uint32_t kUnknown = UINT32_MAX;

  struct Path {
    uint32_t parent;
    uint32_t name;
  };

  // Returns the path of the scope `name` inside the path `parent`.
  uint32_t Child(uint32_t parent, uint32_t name);
  [[nodiscard]] const Path& operator[](uint32_t path) const {
    return paths_[path];
  }

  // Notes that thread `tid` is in `path` from `time_ns` on. A thread's times
  // must not decrease.
  void Enter(uint32_t tid, int64_t time_ns, uint32_t path);
  // Returns kUnknown if that time has been forgotten.
  [[nodiscard]] uint32_t PathAt(uint32_t tid, int64_t time_ns) const;
  // Frees the memory for the times before `time_ns`.
  void ForgetBefore(int64_t time_ns);

 private:
  struct [[gnu::packed]] Change {
    int64_t time_ns;
    uint32_t path;
  };
  struct Thread {
    std::deque<Change> changes;
    int64_t known_from_ns = INT64_MIN;
  };

  void ForgetOldest(Thread& thread);

  std::vector<Path> paths_ = {{kRoot, 0}};
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> ids_;
  absl::node_hash_map<uint32_t, Thread> threads_;  // By thread id.
  size_t changes_ = 0;  // The total size of all `changes`.
  int64_t known_from_ns_ = INT64_MIN;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_SCOPE_PATHS_H_
