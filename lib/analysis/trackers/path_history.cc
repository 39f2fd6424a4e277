#include "analysis/trackers/path_history.h"

#include <algorithm>

#include "analysis/trackers/idle_gaps.h"

namespace gpuprof::analysis {
namespace {

using reader::GpuWork;

// A thread that did nothing for the first of these, and woke within the second
// of another's finishing, is taken to have waited for it.
constexpr int64_t kQuietNs = 100'000;
constexpr int64_t kWakeUpNs = 1'000'000;

PathPart PartOf(GpuWork::Kind kind) {
  switch (kind) {
    case GpuWork::kCompute:
      return PathPart::kCompute;
    case GpuWork::kCommunication:
      return PathPart::kCommunication;
    case GpuWork::kGraph:
      return PathPart::kGraph;
    default:
      return PathPart::kCopy;
  }
}

}  // namespace

// It stands on a piece of work, or else on a thread. Every visit to work and
// every change of thread moves it back in time, so the walk ends.
class PathHistory::Walker {
 public:
  Walker(PathHistory& history, int64_t begin_ns, int64_t end_ns, uint32_t tid,
         PathTimes& out)
      : history_(history),
        begin_ns_(begin_ns),
        now_ns_(end_ns),
        tid_(tid),
        out_(out) {}

  void Run() {
    op_ = LatestToEnd(now_ns_ - 1, [](const Op& /*op*/) { return true; });
    while (now_ns_ > begin_ns_) {
      if (op_ != nullptr) {
        LeaveWork();
      } else {
        LeaveStay();
      }
    }
  }

 private:
  void GoBackTo(int64_t time_ns, PathPart part, const Site& site = {}) {
    time_ns = std::max(time_ns, begin_ns_);
    if (time_ns >= now_ns_) return;
    out_[{part, site}] += now_ns_ - time_ns;
    now_ns_ = time_ns;
  }

  void GoBackTo(const Op& op, PathPart part, const Site& site = {}) {
    GoBackTo(op.span.end_ns(), part, site);
    op_ = &op;
  }

  [[nodiscard]] const Op* Numbered(std::optional<uint64_t> number) const {
    return number && *number >= history_.forgotten_ops_
               ? &history_.ops_[*number - history_.forgotten_ops_]
               : nullptr;
  }

  // Of the work that ended after `after_ns`, and by now.
  template <typename Accept>
  [[nodiscard]] const Op* LatestToEnd(int64_t after_ns, Accept accept) const {
    for (auto entry =
             std::make_reverse_iterator(history_.by_end_.upper_bound(now_ns_));
         entry != history_.by_end_.rend() && entry->first > after_ns; ++entry) {
      const Op* op = Numbered(entry->second);
      if (op != nullptr && op->span.start_ns < now_ns_ && accept(*op)) {
        return op;
      }
    }
    return nullptr;
  }

  void LeaveWork() {
    const Op& op = *std::exchange(op_, nullptr);
    if (!history_.follows_backlog_ && op.launch &&
        op.launch->span.start_ns < begin_ns_) {
      return GoBackTo(begin_ns_, PathPart::kEarlierWork);
    }
    GoBackTo(op.span.start_ns, op.part, {.scope = op.name});
    const Op* previous = Numbered(op.previous);
    while (previous != nullptr && previous->span.start_ns >= now_ns_) {
      previous = Numbered(previous->previous);
    }
    const int64_t free_ns =
        previous == nullptr ? begin_ns_ : previous->span.end_ns();
    int64_t launched_ns = INT64_MIN;
    if (op.launch) {
      // A blocking call has handed its work over long before it returns.
      const format::Span& call = op.launch->span;
      launched_ns = call.end_ns() <= now_ns_ ? call.end_ns() : call.start_ns;
      tid_ = op.launch->tid;
    }
    const int64_t ready_ns = std::max(free_ns, launched_ns);
    if (ready_ns < now_ns_ - kBackToBackNs) {
      const Op* awaited = LatestToEnd(
          std::max(ready_ns, now_ns_ - kWakeUpNs), [&](const Op& other) {
            return !op.launch || !other.launch ||
                   other.launch->span.start_ns <= op.launch->span.start_ns;
          });
      if (awaited != nullptr) return GoBackTo(*awaited, PathPart::kBetweenWork);
    }
    if (op.launch && launched_ns > free_ns) {
      GoBackTo(op.launch->span.end_ns(), PathPart::kLaunch);
      return;
    }
    const PathPart part = op.launch || ready_ns >= now_ns_ - kBackToBackNs
                              ? PathPart::kBetweenWork
                              : PathPart::kUnknown;
    if (previous != nullptr) return GoBackTo(*previous, part);
    GoBackTo(begin_ns_, part);
  }

  [[nodiscard]] const HostInterval* StayOf(const Thread& thread) const {
    const auto later = absl::c_partition_point(
        thread.stays,
        [this](const HostInterval& stay) { return stay.from_ns < now_ns_; });
    return later == thread.stays.begin() ? nullptr : &*std::prev(later);
  }

  static bool IsOn(const format::StreamId& place, const Op& op) {
    return place.stream == op.stream.second &&
           (place.device == op.stream.first || place.device == format::kNoId);
  }

  // The work that a call waited for.
  const Op* AwaitedIn(const HostInterval& stay) {
    const CallKind kind = history_.call_kinds_[stay.site.call];
    const bool syncs = kind == CallKind::kSync ||
                       kind == CallKind::kOtherSync || kind == CallKind::kFree;
    const auto stream = history_.stream_syncs_.find(stay.call.correlation);
    return LatestToEnd(stay.call.start_ns, [&](const Op& op) {
      if (!syncs) {
        return kind != CallKind::kOther && op.part == PathPart::kCopy &&
               op.span.correlation == stay.call.correlation;
      }
      return (stream == history_.stream_syncs_.end() ||
              IsOn(stream->second.place, op)) &&
             (!op.launch || op.launch->span.start_ns <= stay.call.start_ns);
    });
  }

  // As PyTorch's main thread and its backward thread take turns. Returns
  // whether it went over to the other.
  bool HandOver(const Thread& own, const HostInterval& stay) {
    if (stay.from_ns > now_ns_ - kQuietNs) return false;
    const auto rests = [](const Thread& thread, const HostInterval& at) {
      return thread.has_scopes && at.site == Site();
    };
    const auto other =
        absl::c_find_if(history_.threads_, [&](const auto& entry) {
          const auto& [tid, thread] = entry;
          const HostInterval* theirs = StayOf(thread);
          return tid != tid_ && thread.launches && theirs != nullptr &&
                 theirs->site.call == format::kNoId &&
                 theirs->from_ns >
                     std::max(stay.from_ns, now_ns_ - kWakeUpNs) &&
                 (rests(own, stay) || rests(thread, *theirs));
        });
    if (other == history_.threads_.end()) return false;
    GoBackTo(StayOf(other->second)->from_ns, PathPart::kWakeUp);
    tid_ = other->first;
    return true;
  }

  void LeaveStay() {
    const Thread& thread = history_.threads_[tid_];
    const HostInterval* stay = StayOf(thread);
    if (stay == nullptr) {
      // With no thread on record, only the GPU's work is known.
      op_ = LatestToEnd(begin_ns_, [](const Op& /*op*/) { return true; });
      GoBackTo(op_ == nullptr ? begin_ns_ : op_->span.end_ns(),
               PathPart::kUnknown);
      return;
    }
    if (stay->site.call == format::kNoId) {
      if (HandOver(thread, *stay)) return;
    } else if (const Op* awaited = AwaitedIn(*stay)) {
      return GoBackTo(*awaited, PathPart::kWakeUp, {.call = stay->site.call});
    }
    GoBackTo(stay->from_ns,
             stay->site.loads_data ? PathPart::kDataLoading : PathPart::kHost,
             stay->site);
  }

  PathHistory& history_;
  int64_t begin_ns_;
  int64_t now_ns_;
  uint32_t tid_;
  PathTimes& out_;
  const Op* op_ = nullptr;
};

void PathHistory::Add(const HostInterval& stay) {
  Thread& thread = threads_[stay.tid];
  thread.has_scopes |=
      stay.site.scope != format::kNoId || stay.site.op != format::kNoId;
  if (!thread.stays.empty() && thread.stays.back().site == stay.site &&
      thread.stays.back().call.start_ns == stay.call.start_ns) {
    thread.stays.back().to_ns = stay.to_ns;
    return;
  }
  thread.stays.push_back(stay);
  ++stays_;
}

void PathHistory::Add(const GpuWork& work, format::NameId name) {
  const uint64_t number = forgotten_ops_ + ops_.size();
  Op op = {.span = work.span,
           .stream = {work.place.device, work.place.stream},
           .name = name,
           .part = PartOf(work.kind)};
  const auto [last, first] = last_of_stream_.try_emplace(op.stream, number);
  if (!first) op.previous = std::exchange(last->second, number);
  if (work.launch != nullptr) {
    op.launch = *work.launch;
    threads_[work.launch->tid].launches = true;
  }
  ops_.push_back(op);
  by_end_.emplace_hint(by_end_.end(), work.span.end_ns(), number);
}

void PathHistory::Add(const format::Sync& sync) {
  if (sync.kind == format::SyncKind::kStreamSynchronize) {
    stream_syncs_[sync.span.correlation] = sync;
  }
}

void PathHistory::Forget(int64_t time_ns) {
  by_end_.erase(by_end_.begin(), by_end_.lower_bound(time_ns));
  for (; !ops_.empty() && ops_.front().span.end_ns() < time_ns;
       ops_.pop_front()) {
    ++forgotten_ops_;
  }
  for (auto& [tid, thread] : threads_) {
    for (; thread.stays.size() > 1 && thread.stays.front().to_ns < time_ns;
         --stays_) {
      thread.stays.pop_front();
    }
  }
  std::erase_if(stream_syncs_, [time_ns](const auto& entry) {
    return entry.second.span.end_ns() < time_ns;
  });
}

void PathHistory::Walk(int64_t begin_ns, int64_t end_ns, uint32_t tid,
                       PathTimes& out) {
  Walker(*this, begin_ns, end_ns, tid, out).Run();
}

}  // namespace gpuprof::analysis
