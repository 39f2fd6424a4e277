// Implements the option `snapshot_on`: detects scopes and ranges (intervals
// that need not nest) that exceed their time limit, so that a snapshot can be
// saved: a file with a copy of the ring buffer, the in-memory trace. The drain
// thread, which empties the threads' queues, runs the checks, so they cost the
// program's threads nothing.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SLOW_SCOPE_DETECTOR_H_
#define GPUPROF_LIB_RECORD_RECORDER_SLOW_SCOPE_DETECTOR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/options/options.h"

namespace gpuprof::recorder {

// Recording owns the detector, and polls TakeReason. Ranges are treated like
// scopes. Each scope triggers at most one snapshot.
class SlowScopeDetector {
 public:
  explicit SlowScopeDetector(absl::Span<const common::TimeLimit> limits);

  // The smallest limit, or INT64_MAX. Scopes up to this long need no check.
  [[nodiscard]] int64_t min_limit_ns() const { return min_limit_ns_; }

  // Check a scope that has ended, or one that is still open, against the
  // limits. `name` is an id from InternName.
  void CheckEnded(uint32_t name, int64_t begin_ns, int64_t end_ns) {
    Check(name, begin_ns, end_ns - begin_ns, /*is_open=*/false);
  }
  void CheckOpen(uint32_t name, int64_t begin_ns, int64_t now_ns) {
    Check(name, begin_ns, now_ns - begin_ns, /*is_open=*/true);
  }

  // If a snapshot has become due since the last call, returns the reason as a
  // message for the user.
  std::optional<std::string> TakeReason();
  // Records that a snapshot was taken at `time_ns`. Scopes that had ended or
  // were overdue (still open well past their limit) by then trigger no further
  // snapshot.
  void set_snapshot_ns(int64_t time_ns) { snapshot_ns_ = time_ns; }

  // Warns about limits whose scope name has not occurred. Otherwise the user
  // would notice a misspelled name only after missing an incident.
  void WarnOnceOfUnknownNames();

 private:
  void Check(uint32_t name, int64_t begin_ns, int64_t duration_ns,
             bool is_open);

  std::vector<common::TimeLimit> limits_;
  int64_t min_limit_ns_ = INT64_MAX;
  int64_t snapshot_ns_ = 0;
  bool checked_names_ = false;
  std::optional<std::string> reason_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SLOW_SCOPE_DETECTOR_H_
