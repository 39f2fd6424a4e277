#include "reader/native/timeline.h"

#include <algorithm>

namespace gpuprof::reader::native {

void Timeline::PushRange(int64_t time_ns, const format::Range& range,
                         RangeChange how) {
  items_.push({std::max(time_ns, range.begin_ns), next_order_++,
               RangeEvent(range, how)});
}

void Timeline::CloseOpenRanges(RangeChange how) {
  for (auto& [id, range] : std::exchange(open_ranges_, {})) {
    range.duration_ns = std::max<int64_t>(host_last_ns_ - range.begin_ns, 0);
    PushRange(host_last_ns_, range, how);
  }
}

void Timeline::AddRanges(const std::vector<format::Range>& ranges) {
  std::map<int64_t, format::Range> still_open;
  for (const format::Range& range : ranges) {
    if (open_ranges_.erase(range.id) == 0) {
      PushRange(range.begin_ns, range, RangeChange::kBegin);
    }
    if (range.end_tid == 0) {
      still_open[range.id] = range;
    } else {
      PushRange(range.begin_ns + range.duration_ns, range, RangeChange::kEnd);
    }
  }
  CloseOpenRanges(RangeChange::kLost);
  open_ranges_ = std::move(still_open);
}

void Timeline::Add(HostEvents host, int64_t last_ns) {
  lanes_.Add(std::move(host.threads), host.gap);
  AddRanges(host.ranges);
  host_last_ns_ = last_ns;
}

void Timeline::LeaveAllOpen() {
  lanes_.LeaveAllOpen(host_last_ns_);
  CloseOpenRanges(RangeChange::kLeftOpen);
}

template <typename Record>
void Timeline::AddWork(const std::vector<Record>& records,
                       void (Visitor::*method)(const Record&)) {
  for (const Record& record : records) {
    TellWork(record, method, names_, launches_, audience_);
  }
}

void Timeline::Add(const GpuEvents& gpu) {
  const auto tell = [this](auto method, const auto& records) {
    for (const auto& record : records) audience_.Tell(method, record);
  };
  tell(&Visitor::OnDevice, gpu.devices);
  tell(&Visitor::OnContext, gpu.contexts);
  tell(&Visitor::OnStream, gpu.streams);
  tell(&Visitor::OnSync, gpu.syncs);
  tell(&Visitor::OnAllocation, gpu.allocations);
  tell(&Visitor::OnPageEvent, gpu.page_events);
  tell(&Visitor::OnOverhead, gpu.overheads);
  AddWork(gpu.kernels, &Visitor::OnKernel);
  AddWork(gpu.copies, &Visitor::OnCopy);
  AddWork(gpu.graphs, &Visitor::OnGraphLaunch);
  for (const format::Call& call : gpu.calls) {
    launches_.AddCall(call);
    // No scope begins or ends during a call, and its middle is the instant that
    // an error between CUPTI's clock and ours is least able to move outside.
    items_.push(
        {call.span.start_ns + call.span.duration_ns / 2, next_order_++, call});
  }
}

void Timeline::Deliver(int64_t time_ns,
                       absl::FunctionRef<void(int64_t)> complete) {
  while (!items_.empty() && items_.top().time_ns < time_ns) {
    const Item item = items_.top();
    items_.pop();
    if (const auto* call = std::get_if<format::Call>(&item.what)) {
      complete(call->span.correlation);
      const std::optional<LaunchTable::Work> work = launches_.Take(*call);
      if (!work) continue;
      lanes_.DeliverThread(call->tid, item.time_ns);
      audience_.Tell(&Visitor::OnCall, *call, absl::MakeConstSpan(*work));
    } else if (const auto* event = std::get_if<RangeEvent>(&item.what)) {
      const auto& [range, how] = *event;
      lanes_.DeliverThread(how == RangeChange::kEnd ? range.end_tid : range.tid,
                           item.time_ns);
      audience_.Tell(&Visitor::OnRange, range, how);
    }
  }
  lanes_.DeliverAll(time_ns);
}

}  // namespace gpuprof::reader::native
