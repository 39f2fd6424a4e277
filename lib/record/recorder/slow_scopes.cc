#include "record/recorder/slow_scopes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "record/recorder/names.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

// An open scope gets as long again to end, up to this, because a snapshot is
// worth more with the whole scope in it.
constexpr int64_t kLongestGraceNs = 1'000'000'000;

}  // namespace

SlowScopes::SlowScopes(absl::Span<const common::TimeLimit> limits) {
  for (const common::TimeLimit& limit : limits) {
    limits_.push_back(limit);
    shortest_ns_ = std::min(shortest_ns_, limit.ns);
  }
}

void SlowScopes::NoteEnded(uint32_t name, int64_t begin_ns, int64_t end_ns) {
  Note(name, begin_ns, end_ns - begin_ns, /*open=*/false);
}

void SlowScopes::NoteOpen(uint32_t name, int64_t begin_ns, int64_t now_ns) {
  Note(name, begin_ns, now_ns - begin_ns, /*open=*/true);
}

void SlowScopes::Note(uint32_t name, int64_t begin_ns, int64_t duration_ns,
                      bool open) {
  if (reason_ || duration_ns <= shortest_ns_) return;
  for (const common::TimeLimit& limit : limits_) {
    if (NameText(name) != limit.name) continue;
    const int64_t overdue_ns = limit.ns + std::min(limit.ns, kLongestGraceNs);
    const bool saved =
        begin_ns + (open ? overdue_ns : std::min(overdue_ns, duration_ns)) <
        snapshot_ns_;
    if (saved || duration_ns <= (open ? overdue_ns : limit.ns)) {
      continue;
    }
    reason_ =
        absl::StrFormat("\"%s\" %s %.3f ms, over its limit of %s", limit.name,
                        open ? "was still open after" : "took",
                        static_cast<double>(duration_ns) / 1e6, limit.text);
    return;
  }
}

void SlowScopes::WarnOnceOfUnknownNames() {
  if (std::exchange(checked_names_, true)) return;
  for (const common::TimeLimit& limit : limits_) {
    if (IsKnownName(limit.name)) continue;
    NoticeOnce(absl::StrFormat(
        "snapshot_on names \"%s\", but no scope of that name has begun so far",
        limit.name));
  }
}

std::optional<std::string> SlowScopes::TakeReason() {
  return std::exchange(reason_, std::nullopt);
}

}  // namespace gpuprof::recorder
