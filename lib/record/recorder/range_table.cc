#include "record/recorder/range_table.h"

#include <algorithm>
#include <utility>

namespace gpuprof::recorder {

void RangeTable::Begin(const format::Range& range) {
  if (open_.size() == kMaxOpen) {
    ++dropped_;
    return;
  }
  open_[range.id] = range;
}

void RangeTable::SetNumber(int64_t id, format::Range::Flag kind, int64_t bits) {
  if (const auto found = open_.find(id); found != open_.end()) {
    found->second.flags |= kind;
    found->second.number = bits;
  }
}

void RangeTable::End(int64_t id, uint32_t tid, int64_t time_ns,
                     HostChunkBuilder& draft) {
  const EarlyEnd end = {id, tid, time_ns};
  if (!Close(end, draft)) early_.push_back(end);
}

void RangeTable::EndAhead(int64_t id, uint32_t tid, int64_t time_ns) {
  ahead_.push_back({id, tid, time_ns});
}

bool RangeTable::Close(const EarlyEnd& end, HostChunkBuilder& draft) {
  const auto found = open_.find(end.id);
  if (found == open_.end()) return false;
  format::Range& range = found->second;
  range.end_tid = end.tid;
  range.duration_ns = std::max<int64_t>(end.time_ns - range.begin_ns, 0);
  draft.AddRange(range);
  draft.NoteEventAt(range.begin_ns + range.duration_ns);
  slow_.NoteEnded(range.name, range.begin_ns, end.time_ns);
  ++draft.contents.scopes;
  open_.erase(found);
  return true;
}

uint64_t RangeTable::FinishPass(HostChunkBuilder& draft) {
  // A begin is queued before its end, so it is at most one pass behind. An end
  // that still finds none belongs to another window, or to a dropped range.
  for (const EarlyEnd& end : earlier_) Close(end, draft);
  earlier_.clear();
  for (const EarlyEnd& end : early_) {
    if (!Close(end, draft)) earlier_.push_back(end);
  }
  early_.clear();
  std::erase_if(ahead_, [&](const EarlyEnd& end) { return Close(end, draft); });
  constexpr ptrdiff_t kMaxAhead = 1024;
  if (std::ssize(ahead_) > kMaxAhead) {
    ahead_.erase(ahead_.begin(), ahead_.end() - kMaxAhead);
  }
  return std::exchange(dropped_, 0);
}

void RangeTable::ListOpen(HostChunkBuilder& draft) const {
  for (const auto& [id, range] : open_) {
    draft.AddRange(range);
  }
}

}  // namespace gpuprof::recorder
