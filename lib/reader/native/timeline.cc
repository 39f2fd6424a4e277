// Merges the decoded chunks (blocks) of one process's .gpuprof trace into the
// order in which visitors receive them. API calls, GPU work and samples go
// through a k-way merge by start time. Before each such record, the earlier
// thread events and ranges are dispatched.
#include "reader/native/timeline.h"

#include <algorithm>
#include <numeric>

#include "absl/algorithm/container.h"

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

void Timeline::CloseOpenRanges(RangeChange change, uint64_t before_chunk) {
  std::vector<int64_t> ids;
  for (const auto& [id, open] : open_ranges_) {
    if (open.last_chunk < before_chunk) ids.push_back(id);
  }
  absl::c_sort(ids);
  for (const int64_t id : ids) {
    format::Range range = open_ranges_.extract(id).mapped().range;
    range.duration_ns = std::max<int64_t>(host_last_ns_ - range.begin_ns, 0);
    PushRange(host_last_ns_, range, change);
  }
}

bool Timeline::HasOpenInterval(int64_t from_ns, int64_t to_ns) const {
  return threads_.HasOpenScope(from_ns, to_ns) ||
         absl::c_any_of(open_ranges_, [&](const auto& entry) {
           const int64_t begin_ns = entry.second.range.begin_ns;
           return begin_ns >= from_ns && begin_ns < to_ns;
         });
}

// Unless the chunk omits them, it lists all ranges that are still open. An open
// range that it does not list then ended in a missing chunk.
void Timeline::AddRanges(const std::vector<format::Range>& ranges,
                         bool omits_open) {
  ++host_chunks_;
  for (const format::Range& range : ranges) {
    // `end_tid` is the thread that ended the range, or zero while it is open.
    const bool is_open = range.end_tid == 0;
    const bool is_new =
        is_open
            ? open_ranges_
                  .insert_or_assign(range.id, OpenRange{range, host_chunks_})
                  .second
            : open_ranges_.erase(range.id) == 0;
    if (is_new) PushRange(range.begin_ns, range, RangeChange::kBegin);
    if (!is_open) {
      PushRange(range.begin_ns + range.duration_ns, range, RangeChange::kEnd);
    }
  }
  if (!omits_open) CloseOpenRanges(RangeChange::kLost, host_chunks_);
}

void Timeline::Add(HostEvents host, int64_t last_ns) {
  threads_.Add(std::move(host.threads), host.gap);
  AddRanges(host.ranges, host.omits_open_ranges);
  host_last_ns_ = last_ns;
}

void Timeline::LeaveAllOpen() {
  threads_.LeaveAllOpen(host_last_ns_);
  CloseOpenRanges(RangeChange::kLeftOpen, host_chunks_ + 1);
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
  if (events.empty() || events.begin()->first >= time_ns) return;
  const auto due = events.lower_bound(time_ns);
  for (auto event = events.begin(); event != due; ++event) {
    const auto& [range, change] = event->second;
    visitors_.DispatchRange(range, change);
  }
  events.erase(events.begin(), due);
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
