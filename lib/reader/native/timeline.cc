#include "reader/native/timeline.h"

#include <algorithm>
#include <numeric>

namespace gpuprof::reader::native {

namespace {

// More than CUPTI's clock and ours can differ by.
constexpr int64_t kClockErrorNs = 1'000'000;

}  // namespace

void Timeline::PushRange(int64_t time_ns, const format::Range& range,
                         RangeChange how) {
  if (range.of_openmp) {
    if (how != RangeChange::kBegin) {
      visitors_.Dispatch(&Visitor::OnOpenMp, range, how);
    }
    return;
  }
  ranges_[range.tid].emplace(std::max(time_ns, range.begin_ns),
                             std::pair(range, how));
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

void Timeline::AddBreak(int64_t until_ns) {
  feeds_.Add(std::midpoint(host_last_ns_, until_ns), KWayMerge::kScopes,
             [this] {
               visitors_.Dispatch(&Visitor::OnBreak);
               return KWayMerge::kEnd;
             });
}

template <typename Record>
void Timeline::AddRecords(std::vector<Record> records) {
  if constexpr (!format::Timed<Record>) {
    for (const Record& record : records) visitors_.DispatchRecord(record);
  } else if constexpr (std::is_same_v<Record, format::ApiCall>) {
    for (const Record& call : records) launches_.AddCall(call);
    feeds_.AddRecords(std::move(records), KWayMerge::kCalls,
                      [this](const Record& call) { Dispatch(call); });
  } else if constexpr (format::IsGpuWork<Record>) {
    for (const Record& work : records)
      launches_.AddWork(work.span, work.place.device);
    feeds_.AddRecords(std::move(records), KWayMerge::kWork,
                      [this](const Record& work) { launches_.Dispatch(work); });
  } else {
    feeds_.AddRecords(
        std::move(records), KWayMerge::kOthers,
        [this](const Record& record) { visitors_.DispatchRecord(record); });
  }
}

void Timeline::Add(GpuEvents gpu) {
  AddRecords(std::move(gpu.devices));
  AddRecords(std::move(gpu.boards));
  AddRecords(std::move(gpu.samples));
  ForEachTable(gpu, [this](auto& records) { AddRecords(std::move(records)); });
}

void Timeline::Dispatch(const format::ApiCall& call) {
  const std::optional<LaunchTable::Work> work = launches_.Take(call);
  if (!work) return;
  // No scope begins or ends during a call, so one that seems to in its first
  // half did so before it, by the other clock.
  const int64_t inside_ns =
      call.span.start_ns + std::min(call.span.duration_ns / 2, kClockErrorNs);
  lanes_.DeliverThread(call.tid, inside_ns);
  if (const auto own = ranges_.find(call.tid); own != ranges_.end()) {
    DeliverRanges(own->second, inside_ns + 1);
  }
  visitors_.Dispatch(&Visitor::OnApiCall, call, absl::MakeConstSpan(*work));
}

void Timeline::DeliverRanges(RangeEvents& events, int64_t time_ns) {
  while (!events.empty() && events.begin()->first < time_ns) {
    const auto [range, how] = events.extract(events.begin()).mapped();
    visitors_.Dispatch(&Visitor::OnRange, range, how);
  }
}

void Timeline::DeliverHost(int64_t time_ns) {
  lanes_.DeliverAll(time_ns);
  for (auto& [tid, events] : ranges_) DeliverRanges(events, time_ns);
  std::erase_if(ranges_, [](const auto& own) { return own.second.empty(); });
}

void Timeline::Deliver(int64_t time_ns) {
  // A call needs its thread's events from a little later.
  if (time_ns != KWayMerge::kEnd) {
    time_ns = std::max(time_ns, kClockErrorNs) - kClockErrorNs;
  }
  for (; feeds_.next_ns() < time_ns; feeds_.Step()) {
    DeliverHost(feeds_.next_ns());
  }
  DeliverHost(time_ns);
}

}  // namespace gpuprof::reader::native
