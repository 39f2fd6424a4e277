// Finds the critical path within one process. It stores recent host intervals
// and GPU operations, and walks them backwards in time, always moving to what
// the current thread or operation waited for last. Traces seldom record those
// dependencies, so most are inferred from the timing.
#include "analysis/trackers/path_history.h"

#include <algorithm>

#include "analysis/trackers/idle_gaps.h"

namespace gpuprof::analysis {
namespace {

using reader::GpuWork;

// Traces rarely say which thread waited for which. A thread is assumed to have
// waited for another if it had no events for kMinQuietNs, and resumed within
// kMaxWakeUpNs after the other finished. kMaxWakeUpNs also applies to one
// stream that waits for another.
constexpr int64_t kMinQuietNs = 100'000;
constexpr int64_t kMaxWakeUpNs = 1'000'000;

PathPart PathPartOf(format::WorkKind kind) {
  switch (kind) {
    case format::kCompute:
      return PathPart::kCompute;
    case format::kCommunication:
      return PathPart::kCommunication;
    case format::kGraph:
      return PathPart::kGraph;
    default:
      return PathPart::kCopy;
  }
}

}  // namespace

// Walks one critical path backwards. Its position is the time `now_ns_`, on the
// GPU operation `op_` or, if that is null, on the thread `tid_`. Every visit to
// an operation and every change of thread moves it back in time, so the walk
// terminates.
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
    // Start on an operation if one ends exactly at the end of the path.
    op_ = LastFinished(now_ns_ - 1, [](const Op& /*op*/) { return true; });
    while (now_ns_ > begin_ns_) {
      if (op_ != nullptr) {
        StepFromOp();
      } else {
        StepFromThread();
      }
    }
  }

 private:
  // Moves back to `time_ns`, and attributes the time passed to `part` and
  // `site`.
  void GoBackTo(int64_t time_ns, PathPart part, const Site& site = {}) {
    time_ns = std::max(time_ns, begin_ns_);
    if (time_ns >= now_ns_) return;
    out_[{part, site}] += now_ns_ - time_ns;
    now_ns_ = time_ns;
  }

  // Moves back to the end of `op`, and continues on that operation.
  void GoBackTo(const Op& op, PathPart part, const Site& site = {}) {
    GoBackTo(op.span.end_ns(), part, site);
    op_ = &op;
  }

  // Returns null if `number` is empty, or if DropBefore() has dropped the
  // operation.
  [[nodiscard]] const Op* OpByNumber(std::optional<uint64_t> number) const {
    return number && *number >= history_.dropped_ops_
               ? &history_.ops_[*number - history_.dropped_ops_]
               : nullptr;
  }

  // Returns the operation that ended last in (after_ns, now_ns_] among those
  // that `accept` accepts, or null.
  template <typename Accept>
  [[nodiscard]] const Op* LastFinished(int64_t after_ns, Accept accept) const {
    for (auto entry =
             std::make_reverse_iterator(history_.by_end_.upper_bound(now_ns_));
         entry != history_.by_end_.rend() && entry->first > after_ns; ++entry) {
      const Op* op = OpByNumber(entry->second);
      if (op != nullptr && op->span.start_ns < now_ns_ && accept(*op)) {
        return op;
      }
    }
    return nullptr;
  }

  // Goes back over the current operation, and on to whatever it waited for
  // last: work on another stream, its launch call, or its stream's previous
  // operation.
  void StepFromOp() {
    const Op& op = *std::exchange(op_, nullptr);
    if (!history_.includes_backlog_ && op.launch &&
        op.launch->span.start_ns < begin_ns_) {
      return GoBackTo(begin_ns_, PathPart::kEarlierWork);
    }
    GoBackTo(op.span.start_ns, op.part, {.scope = op.name});
    // Find the stream's last operation that started strictly earlier, so that
    // the walk makes progress.
    const Op* previous = OpByNumber(op.previous);
    while (previous != nullptr && previous->span.start_ns >= now_ns_) {
      previous = OpByNumber(previous->previous);
    }
    const int64_t stream_free_ns =
        previous == nullptr ? begin_ns_ : previous->span.end_ns();
    int64_t launched_ns = INT64_MIN;
    if (op.launch) {
      // A blocking call submits its work long before it returns. So if the call
      // returned after the work began, take the call's start as the launch.
      const format::Span& call = op.launch->span;
      launched_ns = call.end_ns() <= now_ns_ ? call.end_ns() : call.start_ns;
      tid_ = op.launch->tid;
    }
    const int64_t ready_ns = std::max(stream_free_ns, launched_ns);
    // The operation started late although it was launched and its stream was
    // free. Assume that it waited for work that was launched no later and ended
    // just before.
    if (ready_ns < now_ns_ - kBackToBackNs) {
      const Op* awaited = LastFinished(
          std::max(ready_ns, now_ns_ - kMaxWakeUpNs), [&](const Op& other) {
            return !op.launch || !other.launch ||
                   other.launch->span.start_ns <= op.launch->span.start_ns;
          });
      if (awaited != nullptr) return GoBackTo(*awaited, PathPart::kBetweenWork);
    }
    // The launch came last, so continue on the launching thread.
    if (op.launch && launched_ns > stream_free_ns) {
      return GoBackTo(op.launch->span.end_ns(), PathPart::kLaunch);
    }
    // The operation waited for its stream. If its launch was not recorded and
    // the gap is too long for queued work, the cause of the gap is unknown.
    const PathPart part = op.launch || ready_ns >= now_ns_ - kBackToBackNs
                              ? PathPart::kBetweenWork
                              : PathPart::kUnknown;
    if (previous != nullptr) return GoBackTo(*previous, part);
    GoBackTo(begin_ns_, part);
  }

  // Returns the thread's last interval that began before `now_ns_`, or null.
  [[nodiscard]] const HostInterval* IntervalOf(const Thread& thread) const {
    const auto later = absl::c_partition_point(
        thread.intervals,
        [this](const auto& i) { return i.from_ns < now_ns_; });
    return later == thread.intervals.begin() ? nullptr : &*std::prev(later);
  }

  static bool RanOnStream(const format::StreamId& id, const Op& op) {
    return id.stream == op.stream.second &&
           (id.device == op.stream.first || id.device == format::kNoId);
  }

  // Returns the operation that the interval's API call waited for, or null. A
  // synchronization or a free waits for work launched before it, and a copy
  // call waits for its own copy.
  const Op* AwaitedOp(const HostInterval& interval) {
    const CallKind kind = history_.call_kinds_[interval.site.call];
    const bool is_sync = kind == CallKind::kSync ||
                         kind == CallKind::kOtherSync ||
                         kind == CallKind::kFree;
    const auto stream = history_.stream_syncs_.find(interval.call.correlation);
    return LastFinished(interval.call.start_ns, [&](const Op& op) {
      if (!is_sync) {
        return kind != CallKind::kOther && op.part == PathPart::kCopy &&
               op.span.correlation == interval.call.correlation;
      }
      return (stream == history_.stream_syncs_.end() ||
              RanOnStream(stream->second.stream_id, op)) &&
             (!op.launch || op.launch->span.start_ns <= interval.call.start_ns);
    });
  }

  // Moves to another thread that launches GPU work if the current thread
  // appears to have waited for it, as PyTorch's main thread waits for its
  // backward thread. Returns whether it moved. The signs are that this thread
  // had no events for kMinQuietNs, that the other thread's last event came
  // within the last kMaxWakeUpNs of that quiet time, and that one of the two
  // threads is idle.
  bool TrySwitchThread(const Thread& current, const HostInterval& interval) {
    if (interval.from_ns > now_ns_ - kMinQuietNs) return false;
    // A thread that uses scopes is taken to be idle while it is outside them.
    const auto is_idle = [](const Thread& thread, const HostInterval& during) {
      return thread.has_scopes && during.site == Site();
    };
    const auto other =
        absl::c_find_if(history_.threads_, [&](const auto& entry) {
          const auto& [tid, thread] = entry;
          const HostInterval* other_now = IntervalOf(thread);
          return tid != tid_ && thread.has_launches && other_now != nullptr &&
                 other_now->site.call == format::kNoId &&
                 other_now->from_ns >
                     std::max(interval.from_ns, now_ns_ - kMaxWakeUpNs) &&
                 (is_idle(current, interval) || is_idle(thread, *other_now));
        });
    if (other == history_.threads_.end()) return false;
    GoBackTo(IntervalOf(other->second)->from_ns, PathPart::kWakeUp);
    tid_ = other->first;
    return true;
  }

  // Goes back over the current thread's interval, or on to the thread or the
  // operation that it waited for.
  void StepFromThread() {
    const Thread& thread = history_.threads_[tid_];
    const HostInterval* interval = IntervalOf(thread);
    if (interval == nullptr) {
      // Nothing is recorded for this thread, so only GPU work can be followed.
      op_ = LastFinished(begin_ns_, [](const Op& /*op*/) { return true; });
      return GoBackTo(op_ == nullptr ? begin_ns_ : op_->span.end_ns(),
                      PathPart::kUnknown);
    }
    const Site& site = interval->site;
    if (site.call == format::kNoId) {
      if (TrySwitchThread(thread, *interval)) return;
    } else if (const Op* awaited = AwaitedOp(*interval)) {
      return GoBackTo(*awaited, PathPart::kWakeUp, {.call = site.call});
    }
    GoBackTo(interval->from_ns,
             site.loads_data ? PathPart::kDataLoading : PathPart::kHost, site);
  }

  PathHistory& history_;
  int64_t begin_ns_;
  int64_t now_ns_;
  uint32_t tid_;
  PathTimes& out_;
  const Op* op_ = nullptr;
};

void PathHistory::Add(const HostInterval& interval) {
  Thread& thread = threads_[interval.tid];
  thread.has_scopes |=
      interval.site.scope != format::kNoId || interval.site.op != format::kNoId;
  // Extend the previous interval if this one merely continues it.
  if (!thread.intervals.empty() &&
      thread.intervals.back().site == interval.site &&
      thread.intervals.back().call.start_ns == interval.call.start_ns) {
    thread.intervals.back().to_ns = interval.to_ns;
    return;
  }
  thread.intervals.push_back(interval);
  ++interval_count_;
}

void PathHistory::Add(const GpuWork& work, format::NameId name) {
  const uint64_t number = dropped_ops_ + ops_.size();
  Op op = {.span = work.span,
           .stream = {work.stream_id.device, work.stream_id.stream},
           .name = name,
           .part = PathPartOf(work.kind)};
  const auto [last, added] = last_of_stream_.try_emplace(op.stream, number);
  if (!added) op.previous = std::exchange(last->second, number);
  if (work.launch != nullptr) {
    op.launch = *work.launch;
    threads_[work.launch->tid].has_launches = true;
  }
  ops_.push_back(op);
  by_end_.emplace_hint(by_end_.end(), work.span.end_ns(), number);
}

void PathHistory::Add(const format::Sync& sync) {
  if (sync.kind == format::SyncKind::kStreamSynchronize) {
    stream_syncs_[sync.span.correlation] = sync;
  }
}

void PathHistory::DropBefore(int64_t time_ns) {
  by_end_.erase(by_end_.begin(), by_end_.lower_bound(time_ns));
  while (!ops_.empty() && ops_.front().span.end_ns() < time_ns) {
    ops_.pop_front();
    ++dropped_ops_;
  }
  for (auto& [tid, thread] : threads_) {
    auto& intervals = thread.intervals;
    while (intervals.size() > 1 && intervals.front().to_ns < time_ns) {
      intervals.pop_front();
      --interval_count_;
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
