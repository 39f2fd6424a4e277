// Infers when a thread in a trace of torch.profiler was blocked on an operation
// of torch.distributed. The thread's time is cut into gaps at every begin and
// end of a scope (a named interval, such as an operator). The wait is the
// longest gap that ends at about the same time as the operation, and in which
// the thread is not known to be busy.
#include "reader/import/chrome/thread_gaps.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"

namespace gpuprof::reader::chrome {
namespace {

// A gap can be a wait if it ends at most kWakeUpNs after the operation. To
// allow for a busy machine, it also can if the two ends differ by at most the
// gap's length / kGapToWakeUpRatio.
constexpr int64_t kWakeUpNs = 1'000'000;
constexpr int64_t kGapToWakeUpRatio = 4;
// Gloo wakes the thread before it records the end of the operation. So the
// search includes up to this many gaps that end before the operation does.
constexpr ptrdiff_t kMaxEarlierGaps = 4096;
// A gap below this length is just the usual time between two operators. It
// counts as a wait only inside a scope that is known to wait.
constexpr int64_t kMinGapNs = 50'000;

}  // namespace

ThreadGaps::Activity ThreadGaps::ActivityIn(NameId scope,
                                            const NameTable& names) {
  const absl::string_view name = names[scope];
  if (absl::StartsWith(name, "<built-in method wait of pybind11") ||
      absl::StartsWith(name, "<built-in method wait of PyCapsule") ||
      absl::StartsWith(name, "c10d::") ||
      name == "_c10d_functional::wait_tensor") {
    return Activity::kWaiting;
  }
  // Of the other operators, only those of ATen are known to compute.
  return absl::StartsWith(name, "aten::") || name == "<built-in function sleep>"
             ? Activity::kBusy
             : Activity::kUnknown;
}

ThreadGaps::ThreadGaps(
    const std::vector<const in_memory::Trace::HostEvent*>& scopes,
    const NameTable& names) {
  absl::flat_hash_map<NameId, Activity> activities;
  // `open` maps the index in `scopes` of each open scope to its activity, and
  // `ends` maps end times to those indices. Scopes need not nest, so the
  // innermost is the one that began last.
  std::map<size_t, Activity> open;
  std::multimap<int64_t, size_t> ends;
  const auto add_gap = [&](int64_t time_ns) {
    if (!gaps_.empty() && gaps_.back().begin_ns == time_ns) gaps_.pop_back();
    gaps_.push_back(
        {time_ns, open.empty() ? Activity::kUnknown : open.rbegin()->second});
  };
  const auto end_scopes_until = [&](int64_t time_ns) {
    while (!ends.empty() && ends.begin()->first <= time_ns) {
      const auto end = ends.extract(ends.begin());
      open.erase(end.mapped());
      add_gap(end.key());
    }
  };
  for (size_t i = 0; i < scopes.size(); ++i) {
    const in_memory::Trace::HostEvent& scope = *scopes[i];
    end_scopes_until(scope.begin_ns);
    const auto [known, added] = activities.try_emplace(scope.name);
    if (added) known->second = ActivityIn(scope.name, names);
    // Ignore Gloo's scope for a send or receive, which is on the issuing
    // thread. That scope lasts until the wait ends, whatever the thread does in
    // the meantime.
    if (!absl::StartsWith(names[scope.name], "gloo:")) open[i] = known->second;
    ends.emplace(scope.end_ns, i);
    add_gap(scope.begin_ns);
  }
  end_scopes_until(in_memory::Trace::HostEvent::kNever - 1);
}

std::optional<ThreadGaps::Wait> ThreadGaps::FindWait(int64_t issued_ns,
                                                     int64_t done_ns) const {
  // The gap that contains `done_ns` is the one before `next`.
  auto next = std::ranges::lower_bound(gaps_, done_ns, {}, &Gap::begin_ns);
  if (next == gaps_.end() && !gaps_.empty()) --next;
  const auto first = next - std::min(next - gaps_.begin(), kMaxEarlierGaps + 1);
  std::optional<Wait> longest;
  for (; next != first && (next - 1)->begin_ns >= issued_ns; --next) {
    const Gap& gap = *(next - 1);
    const int64_t length_ns = next->begin_ns - gap.begin_ns;
    const int64_t lag_ns = next->begin_ns - done_ns;
    const bool is_wait = gap.activity == Activity::kWaiting;
    const bool ends_with_operation =
        std::abs(lag_ns) <= length_ns / kGapToWakeUpRatio ||
        (lag_ns >= 0 && (is_wait || lag_ns <= kWakeUpNs));
    if (gap.activity == Activity::kBusy || !ends_with_operation ||
        length_ns < (is_wait ? 2 : kMinGapNs)) {
      continue;
    }
    // The added nanosecond puts the wait after an operation that is issued at
    // the beginning of the gap.
    const Wait wait = {
        gap.begin_ns + 1,
        is_wait ? next->begin_ns : std::min(next->begin_ns, done_ns)};
    if (!longest ||
        wait.end_ns - wait.begin_ns > longest->end_ns - longest->begin_ns) {
      longest = wait;
    }
  }
  return longest;
}

}  // namespace gpuprof::reader::chrome
