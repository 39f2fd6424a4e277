// Repairs three defects of imported traces: scopes (named intervals on a
// thread) that overlap without nesting, records whose timestamps are far from
// all others, and GPU work that is missing at the start. A scope that cannot
// nest becomes a range, an interval outside the tree of scopes.
#include "reader/import/in_memory/repairs.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "reader/import/in_memory/order.h"

namespace gpuprof::reader::in_memory {

using HostEvent = Trace::HostEvent;

void ResolveOverlaps(std::deque<HostEvent>& host) {
  // Each thread's open scopes, outermost first.
  absl::flat_hash_map<uint32_t, std::vector<HostEvent*>> stacks;
  for (const uint32_t index : SortedIndices(host, HostSortKey)) {
    HostEvent& event = host[index];
    if (event.kind != HostEvent::kScope) continue;
    std::vector<HostEvent*>& stack = stacks[event.tid];
    while (!stack.empty() && stack.back()->end_ns <= event.begin_ns) {
      stack.pop_back();
    }
    // The outermost open scope that ends before `event` does.
    const auto crossed = absl::c_partition_point(
        stack,
        [&](const HostEvent* open) { return open->end_ns >= event.end_ns; });
    // If there is one, it overlaps `event` without nesting. IntervalPlayer,
    // which dispatches the scopes later, turns a scope that outlasts its parent
    // into a range. So if `event` is the shorter of the two, nothing needs to
    // change.
    if (crossed != stack.end() && event.end_ns != HostEvent::kNever &&
        (*crossed)->end_ns - (*crossed)->begin_ns >=
            event.end_ns - event.begin_ns) {
      continue;  // `event` is the shorter. IntervalPlayer makes it a range.
    }
    // `event` is the longer, so the open scopes that it crosses become ranges.
    for (auto open = crossed; open != stack.end(); ++open) {
      (*open)->nests = false;
    }
    stack.erase(crossed, stack.end());
    stack.push_back(&event);
  }
}

void DropOutliers(Trace& trace) {
  constexpr int64_t kHalfAYearNs = int64_t{1} << 54;
  if (trace.empty() || trace.last_ns - trace.first_ns <= 2 * kHalfAYearNs) {
    return;
  }
  std::vector<int64_t> starts;
  starts.reserve(trace.host.size());
  for (const HostEvent& event : trace.host) starts.push_back(event.begin_ns);
  // Calls visit(records, invalid) for each table whose records have a time,
  // other than `host`. `invalid` is the summary's count of invalid records of
  // that kind.
  const auto for_each_table = [&trace](auto visit) {
    ProcessSummary& summary = trace.summary;
    visit(trace.counters, summary.invalid_host_records);
    visit(trace.telemetry, summary.invalid_host_records);
    ForEachTable(trace, [&]<typename Record>(std::deque<Record>& records) {
      // An NcclKernel only annotates a Kernel, which is already counted.
      if constexpr (format::Timed<Record> &&
                    !std::is_same_v<Record, NcclKernel>) {
        visit(records, std::is_same_v<Record, format::ApiCall>
                           ? summary.invalid_host_records
                           : summary.losses.invalid_gpu_records);
      }
    });
  };
  for_each_table([&](const auto& records, uint64_t& /*invalid*/) {
    for (const auto& record : records) starts.push_back(record.span.start_ns);
  });
  if (starts.empty()) return;
  const auto median = starts.begin() + std::ssize(starts) / 2;
  absl::c_nth_element(starts, median);
  trace.first_ns = INT64_MAX;
  trace.last_ns = INT64_MIN;
  // As a side effect, is_outlier extends first_ns and last_ns to each record
  // that stays.
  const auto is_outlier = [&](int64_t start_ns, int64_t end_ns) {
    return start_ns < *median - kHalfAYearNs ||
           end_ns > *median + kHalfAYearNs ||
           !trace.Include(start_ns, end_ns - start_ns);
  };
  trace.summary.invalid_host_records +=
      std::erase_if(trace.host, [&](const HostEvent& event) {
        return is_outlier(event.begin_ns, event.end_ns == HostEvent::kNever
                                              ? event.begin_ns
                                              : event.end_ns);
      });
  for_each_table([&](auto& records, uint64_t& invalid) {
    invalid += std::erase_if(records, [&](const auto& record) {
      return is_outlier(record.span.start_ns, record.span.end_ns());
    });
  });
}

void MarkUnrecordedBacklog(Trace& trace, const NameTable& names) {
  // Longer than any launch latency.
  constexpr int64_t kMinWaitNs = 1'000'000;
  if (trace.calls.empty() ||
      !absl::StrContains(names[trace.calls[0].name], "hip")) {
    return;
  }
  absl::flat_hash_map<int64_t, int64_t> launched_ns;  // By correlation id.
  for (const format::ApiCall& call : trace.calls) {
    launched_ns[call.span.correlation] = call.span.end_ns();
  }
  std::map<uint32_t, std::vector<format::Span>> by_device;
  for (const auto& kernel : trace.kernels) {
    by_device[kernel.stream_id.device].push_back(kernel.span);
  }
  for (const auto& copy : trace.copies) {
    by_device[copy.stream_id.device].push_back(copy.span);
  }
  for (auto& [device, spans] : by_device) {
    std::ranges::sort(spans, {}, &format::Span::start_ns);
    int64_t busy_ns = 0;
    int64_t busy_until_ns = trace.first_ns;
    for (const format::Span& span : spans) {
      const auto launch = launched_ns.find(span.correlation);
      // A little work on another stream can overtake the backlog.
      if (launch == launched_ns.end() || busy_ns > kMinWaitNs / 10) break;
      if (span.start_ns - std::max(busy_until_ns, launch->second) >=
          kMinWaitNs) {
        trace.open_work.push_back(
            {{trace.first_ns, span.start_ns - trace.first_ns},
             {.device = device}});
        break;
      }
      busy_ns += span.duration_ns;
      busy_until_ns = std::max(busy_until_ns, span.end_ns());
    }
  }
}

}  // namespace gpuprof::reader::in_memory
