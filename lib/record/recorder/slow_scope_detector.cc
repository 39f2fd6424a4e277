// Checks the durations of scopes against the time limits of the option
// `snapshot_on`. When a scope exceeds its limit, it requests a snapshot (a file
// with a copy of the in-memory trace) and composes the message that says why.
#include "record/recorder/slow_scope_detector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "record/recorder/names.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

// An open scope is overdue after limit + min(limit, kMaxGraceNs). The grace
// period lets the scope end, since a snapshot with the whole scope is more
// useful.
constexpr int64_t kMaxGraceNs = 1'000'000'000;

}  // namespace

SlowScopeDetector::SlowScopeDetector(absl::Span<const common::TimeLimit> limits)
    : limits_(limits.begin(), limits.end()) {
  for (const common::TimeLimit& limit : limits) {
    min_limit_ns_ = std::min(min_limit_ns_, limit.ns);
  }
}

void SlowScopeDetector::Check(uint32_t name, int64_t begin_ns,
                              int64_t duration_ns, bool is_open) {
  if (reason_ || duration_ns <= min_limit_ns_) return;
  for (const common::TimeLimit& limit : limits_) {
    if (NameText(name) != limit.name) continue;
    const int64_t overdue_ns = limit.ns + std::min(limit.ns, kMaxGraceNs);
    // A scope that had ended or become overdue before the last snapshot is
    // covered by that snapshot, and triggers no other. Any other scope triggers
    // a snapshot if it has ended and took longer than its limit, or if it is
    // open and overdue.
    const bool is_covered =
        begin_ns + (is_open ? overdue_ns : std::min(overdue_ns, duration_ns)) <
        snapshot_ns_;
    if (is_covered || duration_ns <= (is_open ? overdue_ns : limit.ns)) {
      continue;
    }
    reason_ =
        absl::StrFormat("\"%s\" %s %.3f ms, over its limit of %s", limit.name,
                        is_open ? "was still open after" : "took",
                        static_cast<double>(duration_ns) / 1e6, limit.text);
    return;
  }
}

void SlowScopeDetector::WarnOnceOfUnknownNames() {
  if (std::exchange(checked_names_, true)) return;
  for (const common::TimeLimit& limit : limits_) {
    if (IsKnownName(limit.name)) continue;
    NoticeOnce(absl::StrFormat(
        "snapshot_on names \"%s\", but no scope of that name has begun so far",
        limit.name));
  }
}

std::optional<std::string> SlowScopeDetector::TakeReason() {
  return std::exchange(reason_, std::nullopt);
}

}  // namespace gpuprof::recorder
