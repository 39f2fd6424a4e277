// Pairs the begin and end events of ranges, the named intervals that need not
// nest and may end on another thread. The threads' queues are read in turn (one
// round is a "pass"), so an end can be read before its begin. Such an end is
// kept and retried.
#include "record/encoder/range_table.h"

#include <algorithm>
#include <utility>

namespace gpuprof::recorder {

void RangeTable::Begin(const format::Range& range, HostChunkBuilder& builder) {
  if (open_.size() == kMaxOpen) {
    ++dropped_;
    return;
  }
  open_[range.id] = range;
  builder.begun_ranges.push_back(range.id);
}

void RangeTable::SetNumber(int64_t id, format::Range::Flag kind, int64_t bits) {
  if (const auto found = open_.find(id); found != open_.end()) {
    found->second.flags |= kind;
    found->second.number = bits;
  }
}

void RangeTable::SetArguments(int64_t id, ArgumentSlots arguments) {
  if (!arguments.empty() && open_.contains(id)) {
    arguments_[id].assign(arguments.begin(), arguments.end());
  }
}

ArgumentSlots RangeTable::ArgumentsOf(int64_t id) const {
  const auto found = arguments_.find(id);
  return found == arguments_.end() ? ArgumentSlots() : found->second;
}

void RangeTable::End(int64_t id, uint32_t tid, int64_t time_ns,
                     HostChunkBuilder& builder) {
  const RangeEnd end = {id, tid, time_ns};
  if (!Close(end, builder)) unmatched_.push_back(end);
}

void RangeTable::EndBeforeBegin(int64_t id, uint32_t tid, int64_t time_ns) {
  early_ends_.push_back({id, tid, time_ns});
}

bool RangeTable::Close(const RangeEnd& end, HostChunkBuilder& builder) {
  const auto found = open_.find(end.id);
  if (found == open_.end()) return false;
  format::Range& range = found->second;
  range.end_tid = end.tid;
  range.duration_ns = std::max<int64_t>(end.time_ns - range.begin_ns, 0);
  builder.AddRange(range, ArgumentsOf(end.id));
  arguments_.erase(end.id);
  builder.name_totals[range.name.index()].Add(range.duration_ns, end.time_ns);
  builder.NoteEventAt(range.begin_ns + range.duration_ns);
  check_.OnEnd(range.name.index(), range.begin_ns, end.time_ns);
  ++builder.counts.scopes;
  open_.erase(found);
  return true;
}

uint64_t RangeTable::FinishPass(HostChunkBuilder& builder) {
  // A begin is queued before its end, so it is read at most one pass later. An
  // end that is still unmatched then belongs to an earlier window or to a
  // dropped range, and is discarded.
  for (const RangeEnd& end : unmatched_last_pass_) Close(end, builder);
  unmatched_last_pass_.clear();
  for (const RangeEnd& end : unmatched_) {
    if (!Close(end, builder)) unmatched_last_pass_.push_back(end);
  }
  unmatched_.clear();
  std::erase_if(early_ends_,
                [&](const RangeEnd& end) { return Close(end, builder); });
  // The begin of an early end may never come, so keep only the newest.
  constexpr ptrdiff_t kMaxEarlyEnds = 1024;
  if (std::ssize(early_ends_) > kMaxEarlyEnds) {
    early_ends_.erase(early_ends_.begin(), early_ends_.end() - kMaxEarlyEnds);
  }
  return std::exchange(dropped_, 0);
}

void RangeTable::AddOpenRanges(bool all, HostChunkBuilder& builder) const {
  if (all) {
    for (const auto& [id, range] : open_) {
      builder.AddRange(range, ArgumentsOf(id));
    }
    return;
  }
  builder.chunk.OmitOpenRanges();
  for (const int64_t id : builder.begun_ranges) {
    if (const auto found = open_.find(id); found != open_.end()) {
      builder.AddRange(found->second, ArgumentsOf(id));
    }
  }
}

void RangeTable::Serialize(ByteArchive& archive) {
  uint64_t count = open_.size();
  archive(unmatched_, unmatched_last_pass_, early_ends_, count);
  const auto transfer = [&archive](format::Range& range,
                                   std::vector<Slot>& arguments) {
    archive(range.id, range.begin_ns, range.name, range.tid, range.flags,
            range.number, arguments);
  };
  std::vector<Slot> arguments;
  if (!archive.is_loading()) {
    for (auto& [id, range] : open_) {
      const ArgumentSlots slots = ArgumentsOf(id);
      arguments.assign(slots.begin(), slots.end());
      transfer(range, arguments);
    }
    return;
  }
  for (format::Range range; count > 0 && archive.ok(); --count) {
    transfer(range, arguments);
    open_[range.id] = range;
    SetArguments(range.id, arguments);
  }
}

}  // namespace gpuprof::recorder
