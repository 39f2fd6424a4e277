#include "reader/import/in_memory/repairs.h"

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/import/in_memory/order.h"

namespace gpuprof::reader::loaded {

using HostEvent = Trace::HostEvent;

void LetTheLongerNest(std::deque<HostEvent>& host) {
  absl::flat_hash_map<uint32_t, std::vector<HostEvent*>> stacks;
  for (const uint32_t place : OrderOf(host, OrderOfHost)) {
    HostEvent& event = host[place];
    if (event.kind != HostEvent::kScope) continue;
    std::vector<HostEvent*>& stack = stacks[event.tid];
    while (!stack.empty() && stack.back()->end_ns <= event.begin_ns) {
      stack.pop_back();
    }
    const auto crossed = absl::c_partition_point(
        stack,
        [&](const HostEvent* open) { return open->end_ns >= event.end_ns; });
    if (crossed != stack.end() && event.end_ns != HostEvent::kNever &&
        (*crossed)->end_ns - (*crossed)->begin_ns >=
            event.end_ns - event.begin_ns) {
      continue;
    }
    for (auto open = crossed; open != stack.end(); ++open) {
      (*open)->nests = false;
    }
    stack.erase(crossed, stack.end());
    stack.push_back(&event);
  }
}

void DropStrays(Trace& trace) {
  constexpr int64_t kHalfAYearNs = int64_t{1} << 54;
  if (trace.empty() || trace.last_ns - trace.first_ns <= 2 * kHalfAYearNs) {
    return;
  }
  std::vector<int64_t> starts;
  starts.reserve(trace.host.size());
  for (const HostEvent& event : trace.host) starts.push_back(event.begin_ns);
  const auto each_table = [&trace](auto visit) {
    ProcessSummary& summary = trace.summary;
    visit(trace.samples, summary.invalid_host_records);
    visit(trace.telemetry, summary.invalid_host_records);
    ForEachTable(trace, [&]<typename Record>(std::deque<Record>& records) {
      // An NcclKernel only adds to a Kernel, which is counted already.
      if constexpr (format::Timed<Record> &&
                    !std::is_same_v<Record, NcclKernel>) {
        visit(records, std::is_same_v<Record, format::ApiCall>
                           ? summary.invalid_host_records
                           : summary.losses.invalid_gpu_records);
      }
    });
  };
  each_table([&](const auto& records, uint64_t& /*invalid*/) {
    for (const auto& record : records) starts.push_back(record.span.start_ns);
  });
  if (starts.empty()) return;
  const auto middle = starts.begin() + std::ssize(starts) / 2;
  absl::c_nth_element(starts, middle);
  trace.first_ns = INT64_MAX;
  trace.last_ns = INT64_MIN;
  const auto strays = [&](int64_t start_ns, int64_t end_ns) {
    return start_ns < *middle - kHalfAYearNs ||
           end_ns > *middle + kHalfAYearNs ||
           !trace.Cover(start_ns, end_ns - start_ns);
  };
  trace.summary.invalid_host_records +=
      std::erase_if(trace.host, [&](const HostEvent& event) {
        return strays(event.begin_ns, event.end_ns == HostEvent::kNever
                                          ? event.begin_ns
                                          : event.end_ns);
      });
  each_table([&](auto& records, uint64_t& invalid) {
    invalid += std::erase_if(records, [&](const auto& record) {
      return strays(record.span.start_ns, record.span.end_ns());
    });
  });
}

}  // namespace gpuprof::reader::loaded
