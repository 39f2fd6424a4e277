// Merges the decoded chunks (blocks) of one process's .gpuprof trace into the
// order in which visitors receive them. API calls, GPU work and samples go
// through a k-way merge by start time. Before each such record, the earlier
// thread events and ranges are dispatched.
#include "reader/native/timeline.h"

#include <algorithm>
#include <numeric>

namespace gpuprof::reader::native {

namespace {

// An upper bound on the offset between CUPTI's timestamps and the recorder's.
constexpr int64_t kMaxSkewNs = 1'000'000;

}  // namespace

void Timeline::PushRange(int64_t time_ns, const format::Range& range,
                         RangeChange change) {
  // An OpenMP construct is dispatched once, at its end, and needs no ordering.
  if (range.is_openmp) {
    if (change != RangeChange::kBegin) {
      visitors_.Dispatch(&Visitor::OnOpenMp, range, change);
    }
    return;
  }
  ranges_[range.tid].emplace(std::max(time_ns, range.begin_ns),
                             std::pair(range, change));
}

void Timeline::CloseOpenRanges(RangeChange change) {
  for (auto& [id, range] : std::exchange(open_ranges_, {})) {
    range.duration_ns = std::max<int64_t>(host_last_ns_ - range.begin_ns, 0);
    PushRange(host_last_ns_, range, change);
  }
}

// Unless the chunk omits them, it lists all ranges that are still open. An open
// range that it does not list then ended in a missing chunk.
void Timeline::AddRanges(const std::vector<format::Range>& ranges,
                         bool omits_open) {
  std::map<int64_t, format::Range> still_open;
  for (const format::Range& range : ranges) {
    if (open_ranges_.erase(range.id) == 0) {
      PushRange(range.begin_ns, range, RangeChange::kBegin);
    }
    // `end_tid` is the thread that ended the range, or zero while it is open.
    if (range.end_tid == 0) {
      still_open[range.id] = range;
    } else {
      PushRange(range.begin_ns + range.duration_ns, range, RangeChange::kEnd);
    }
  }
  if (!omits_open) CloseOpenRanges(RangeChange::kLost);
  open_ranges_.merge(still_open);
}

void Timeline::Add(HostEvents host, int64_t last_ns) {
  threads_.Add(std::move(host.threads), host.gap);
  AddRanges(host.ranges, host.omits_open_ranges);
  host_last_ns_ = last_ns;
}

void Timeline::LeaveAllOpen() {
  threads_.LeaveAllOpen(host_last_ns_);
  CloseOpenRanges(RangeChange::kLeftOpen);
}

void Timeline::AddBreak(int64_t until_ns) {
  // Schedule OnBreak for the middle of the unrecorded time, so that it
  // separates the earlier records from the later ones even if their timestamps
  // are slightly off.
  merge_.Add(std::midpoint(host_last_ns_, until_ns), KWayMerge::kScopes,
             [this] {
               visitors_.Dispatch(&Visitor::OnBreak);
               return KWayMerge::kEnd;
             });
}

template <typename Record>
void Timeline::AddRecords(std::vector<Record>& records) {
  if constexpr (!format::Timed<Record>) {
    for (const Record& record : records) visitors_.DispatchRecord(record);
  } else if constexpr (std::is_same_v<Record, format::ApiCall>) {
    for (const Record& call : records) launches_.AddCall(call);
    merge_.AddRecords(std::move(records), KWayMerge::kCalls,
                      [this](const Record& call) { Dispatch(call); });
  } else if constexpr (format::IsGpuWork<Record>) {
    for (const Record& work : records) {
      launches_.AddWork(work);
    }
    merge_.AddRecords(std::move(records), KWayMerge::kWork,
                      [this](const Record& work) { launches_.Dispatch(work); });
  } else {
    merge_.AddRecords(
        std::move(records), KWayMerge::kOthers,
        [this](const Record& record) { visitors_.DispatchRecord(record); });
  }
}

void Timeline::Add(ChunkRecords chunk) {
  AddRecords(chunk.devices);
  AddRecords(chunk.gpus);
  AddRecords(chunk.samples);
  ForEachTable(chunk, [this](auto& rows) { AddRecords(rows); });
}

void Timeline::Dispatch(const format::ApiCall& call) {
  // No scope begins or ends during an API call. A scope event that appears to
  // fall in the first half of the call is due to clock error and really came
  // before it. So first deliver the thread's events up to the call's midpoint,
  // or up to kMaxSkewNs into a long call.
  const int64_t inside_ns =
      call.span.start_ns + std::min(call.span.duration_ns / 2, kMaxSkewNs);
  threads_.DeliverThread(call.tid, inside_ns);
  if (const auto entry = ranges_.find(call.tid); entry != ranges_.end()) {
    DeliverRanges(entry->second, inside_ns + 1);
  }
  launches_.Dispatch(call);
}

void Timeline::DeliverRanges(RangeEvents& events, int64_t time_ns) {
  while (!events.empty() && events.begin()->first < time_ns) {
    const auto [range, change] = events.extract(events.begin()).mapped();
    visitors_.Dispatch(&Visitor::OnRange, range, change);
  }
}

void Timeline::DeliverHost(int64_t time_ns) {
  threads_.DeliverAll(time_ns);
  for (auto& [tid, events] : ranges_) DeliverRanges(events, time_ns);
  std::erase_if(ranges_, [](const auto& kv) { return kv.second.empty(); });
}

void Timeline::Deliver(int64_t time_ns) {
  // Dispatching an API call needs its thread's events up to kMaxSkewNs later,
  // so stay that far behind what has been added.
  if (time_ns != KWayMerge::kEnd) {
    time_ns = std::max(time_ns, kMaxSkewNs) - kMaxSkewNs;
  }
  for (; merge_.next_ns() < time_ns; merge_.DispatchNext()) {
    DeliverHost(merge_.next_ns());
  }
  DeliverHost(time_ns);
}

}  // namespace gpuprof::reader::native
