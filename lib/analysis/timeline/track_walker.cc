#include "analysis/timeline/track_walker.h"

#include <optional>
#include <tuple>

namespace gpuprof::analysis {

bool TrackWalker::Record::operator<(const Record& other) const {
  const Slice& theirs = other.slice;
  if (slice.lane != theirs.lane) return slice.lane < theirs.lane;
  return std::tie(slice.start_ns, theirs.duration_ns, slice.serial, part) <
         std::tie(theirs.start_ns, slice.duration_ns, theirs.serial,
                  other.part);
}

void TrackWalker::Add(const Slice& slice, Exchanges exchanges) {
  Record record = {slice};
  records_.Add(record);
  for (const format::CommEvent& exchange : exchanges) {
    ++record.part;
    record.exchange = exchange;
    records_.Add(record);
  }
}

void TrackWalker::EndProcess(const reader::ProcessSummary& summary) {
  sink_.BeginProcess(*process_, summary);
  std::optional<Whole> whole;
  records_.ForEach([&](const Record& record) {
    if (whole && record.part != 0) {
      return whole->exchanges.push_back(record.exchange);
    }
    if (whole) Walk(*std::move(whole));
    whole = {record.slice};
  });
  if (whole) Walk(*std::move(whole));
  EndLane();
  sink_.EndProcess();
  status_.Update(records_.status());
  records_ = ExternalSorter<Record>();
}

size_t TrackWalker::NewRow(const Track& lane) {
  sink_.BeginRow(lane, rows_.size());
  rows_.emplace_back();
  return rows_.size() - 1;
}

size_t TrackWalker::RowFor(const Slice& slice) {
  if (lane_.kind != Track::kRanges && lane_.kind != Track::kStream) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      LeaveUntil(row, slice.start_ns);
      if (rows_[row].empty() ||
          slice.end_ns() <= rows_[row].back().slice.end_ns()) {
        return row;
      }
    }
    return NewRow(lane_);
  }
  // One of these inside another is no child of it.
  for (; !busy_.empty() && busy_.top().first <= slice.start_ns; busy_.pop()) {
    free_.push(busy_.top().second);
  }
  if (free_.empty()) free_.push(NewRow(lane_));
  const size_t row = free_.top();
  free_.pop();
  busy_.emplace(slice.end_ns(), row);
  LeaveUntil(row, slice.start_ns);
  return row;
}

void TrackWalker::Walk(Whole whole) {
  const Slice& slice = whole.slice;
  if (slice.lane != lane_) EndLane();
  lane_ = slice.lane;
  const size_t row = RowFor(slice);
  if (slice.is_instant()) return sink_.AddInstant(slice);
  sink_.Enter(row, slice, whole.exchanges);
  rows_[row].push_back(std::move(whole));
}

void TrackWalker::LeaveUntil(size_t row, int64_t time_ns) {
  for (std::vector<Whole>& open = rows_[row];
       !open.empty() && open.back().slice.end_ns() <= time_ns;
       open.pop_back()) {
    sink_.Leave(row, open.back().slice, open.back().exchanges);
  }
}

void TrackWalker::EndLane() {
  if (rows_.empty()) return;
  for (size_t row = 0; row < rows_.size(); ++row) LeaveUntil(row, INT64_MAX);
  sink_.EndLane();
  rows_.clear();
  busy_ = {};
  free_ = {};
}

}  // namespace gpuprof::analysis
