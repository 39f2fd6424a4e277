// Attributes each wait of one rank for another to its root causes. In one
// forward sweep over the job's dependency graph, it keeps the recent history of
// each lane (host thread or GPU stream). At a wait, it compares the time that
// the waiting rank and the late rank spent in each label (scope, operator or
// kernel name) since the two last met, that is, synchronized. delays.h
// describes the method. A "place" is a node in a rank's tree of nested scopes,
// and several places can have the same label.
#include "analysis/graph/delays.h"

#include <algorithm>
#include <functional>

#include "analysis/graph/sweep.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;
using format::NameId;

// A cause that is less than this fraction of a wait's largest cause is noise.
constexpr double kMinRelativeCause = 0.05;
// How many of its latest collectives a process remembers.
constexpr size_t kMaxMeetings = 16;

// Sums of weights by a small integer key. This is a sparse set, so Clear()
// takes constant time.
class Weights {
 public:
  void Add(uint32_t key, double weight) {
    if (key >= slots_.size()) slots_.resize(key + 1);
    uint32_t& slot = slots_[key];
    if (slot >= entries_.size() || entries_[slot].first != key) {
      slot = entries_.size();
      entries_.emplace_back(key, 0);
    }
    entries_[slot].second += weight;
  }
  void Clear() { entries_.clear(); }
  [[nodiscard]] const auto& entries() const { return entries_; }

 private:
  std::vector<std::pair<uint32_t, double>> entries_;
  // By key: its index in `entries_`, if it is there.
  std::vector<uint32_t> slots_;
};

class DelayFinder final : public SweepObserver {
 public:
  explicit DelayFinder(const JobGraph& graph)
      : graph_(graph),
        history_length_(HistoryLength(graph)),
        histories_(graph.lanes().size()),
        barriers_ns_(graph.lanes().size(), INT64_MIN),
        meetings_(graph.processes().size()) {
    result_.processes.resize(graph.processes().size());
    for (const ProcessLanes& lanes : graph.processes()) {
      work_ns_.emplace_back(lanes.places.size());
    }
  }

  void OnInterval(uint32_t lane, const LaneCursor& cursor) override {
    const auto& [process, owner] = graph_.lanes()[lane];
    const Interval& interval = cursor.interval();
    std::vector<Entry>& history = histories_[lane];
    if (history.size() == 2 * history_length_) {
      history.erase(history.begin(), history.end() - std::ssize(history) / 2);
    }
    history.push_back(
        {cursor.begin_ns(), interval.end_ns, cursor.begin_ns(),
         graph_.processes()[process].places[interval.place].label});
    const bool is_work = interval.kind() == Interval::kWork;
    if (is_work) work_ns_[process][interval.place] += cursor.duration_ns();
    if (!owner->is_stream && interval.kind() != Interval::kExcluded) {
      JobDelays::Process& sums = result_.processes[process];
      (is_work ? sums.host_work_ns : sums.host_blocked_ns) +=
          cursor.duration_ns();
    }
  }

  void OnWait(const Wait& wait) override {
    Entry* entry = EntryBefore(wait.lane, wait.end_ns);
    if (wait.waited_ns() > 0) {
      Entry unlisted;
      Entry& waiting = entry != nullptr ? *entry : unlisted;
      if (wait.last.kind == WaitKind::kLocal) {
        waiting.source_lane = wait.last.source.lane;
      } else {
        Charge(wait, waiting);
      }
      waiting.ready_ns = std::max(wait.last.ready_ns, waiting.begin_ns);
    }
    if (wait.is_barrier) {
      // The other lanes' waits in this barrier may still have to be explained,
      // so only the time before the previous barrier can be forgotten.
      std::vector<Entry>& history = histories_[wait.lane];
      const int64_t previous_ns =
          std::exchange(barriers_ns_[wait.lane], wait.from_ns);
      history.erase(
          history.begin(),
          std::ranges::lower_bound(history, previous_ns, {}, &Entry::begin_ns));
    }
    NoteMeetings(wait);
  }

  JobDelays Finish() && {
    for (size_t process = 0; process < work_ns_.size(); ++process) {
      const std::vector<Place>& places = graph_.processes()[process].places;
      for (size_t i = 0; i < places.size(); ++i) {
        if (work_ns_[process][i] == 0) continue;
        result_.processes[process].work_ns[places[i].label] +=
            work_ns_[process][i];
      }
    }
    return std::move(result_);
  }

 private:
  // A cause of a wait: an index into JobDelays::delays, and its fraction.
  struct Share {
    uint32_t delay = 0;
    float fraction = 0;
  };
  // An interval in a lane's history. From `begin_ns` to `ready_ns` the lane
  // waited: for `source_lane` of the same process or, if that is kNoId, for
  // another rank because of `causes`. From `ready_ns` to `end_ns` the lane was
  // in `label`.
  struct Entry {
    int64_t begin_ns = 0;
    int64_t end_ns = 0;
    int64_t ready_ns = 0;
    NameId label = kNoId;
    uint32_t source_lane = kNoId;
    std::array<Share, 3> causes;  // The three largest causes.
  };
  // When a process left a collective.
  struct Meeting {
    uint32_t collective;
    bool is_blocking;
    int64_t time_ns;
  };
  // One instant, on the clocks of the waiting and of the late process.
  struct Since {
    int64_t waiting_ns;
    int64_t late_ns;
  };
  struct Cause {
    double weight;
    uint32_t delay;
    bool is_indirect;
  };

  [[nodiscard]] uint32_t ProcessOf(uint32_t lane) const {
    return graph_.lanes()[lane].process;
  }

  // Returns the lane's last entry that begins before `time_ns`, or null.
  Entry* EntryBefore(uint32_t lane, int64_t time_ns) {
    std::vector<Entry>& history = histories_[lane];
    if (!history.empty() && history.back().begin_ns < time_ns) {
      return &history.back();
    }
    const auto later =
        std::ranges::lower_bound(history, time_ns, {}, &Entry::begin_ns);
    return later == history.begin() ? nullptr : &*std::prev(later);
  }

  // Two ranks meet when one waits for the other, or when both leave a
  // collective.
  void NoteMeetings(const Wait& wait) {
    const uint32_t process = ProcessOf(wait.lane);
    for (const Dependency& dependency : wait.dependencies) {
      if (dependency.arrivals == nullptr) continue;
      std::vector<Meeting>& meetings = meetings_[process];
      if (meetings.size() == 2 * kMaxMeetings) {
        meetings.erase(meetings.begin(), meetings.end() - kMaxMeetings);
      }
      const bool is_blocking = dependency.arrivals->is_blocking;
      meetings.push_back({dependency.arrivals->collective, is_blocking,
                          is_blocking ? dependency.ready_ns : wait.end_ns});
    }
    const Dependency& last = wait.last;
    if (wait.waited_ns() == 0 || last.kind == WaitKind::kLocal ||
        (last.arrivals != nullptr && last.arrivals->is_blocking)) {
      return;
    }
    const uint32_t late = ProcessOf(last.source.lane);
    last_waits_[{process, late}] = {last.ready_ns, last.source.time_ns};
    last_waits_[{late, process}] = {last.source.time_ns, last.ready_ns};
  }

  // Returns when the two ranks of a wait last met, or else when the job began.
  [[nodiscard]] Since LastMeeting(const Wait& wait) const {
    const LanePoint& source = wait.last.source;
    const uint32_t waiting = ProcessOf(wait.lane);
    const uint32_t late = ProcessOf(source.lane);
    // What to add to a time of the waiting rank to get the late rank's.
    const int64_t offset_ns = source.time_ns - wait.last.ready_ns;
    const int64_t begin_ns =
        std::min(graph_.processes()[waiting].begin_ns,
                 graph_.processes()[late].begin_ns - offset_ns);
    Since since = {begin_ns, begin_ns + offset_ns};
    if (const auto found = last_waits_.find({waiting, late});
        found != last_waits_.end() &&
        found->second.waiting_ns <= wait.from_ns &&
        found->second.late_ns <= source.time_ns) {
      since = found->second;
    }
    const std::vector<Meeting>& own = meetings_[waiting];
    const std::vector<Meeting>& others = meetings_[late];
    for (auto mine = own.rbegin();
         mine != own.rend() && mine->time_ns > since.waiting_ns; ++mine) {
      const auto theirs = std::find_if(
          others.rbegin(), others.rend(), [&](const Meeting& other) {
            return other.collective == mine->collective;
          });
      if (theirs == others.rend() || theirs->time_ns > source.time_ns ||
          mine->time_ns > wait.from_ns) {
        continue;
      }
      // Ranks may leave a nonblocking collective far apart. The delay is then
      // older than that collective.
      if (mine->is_blocking ||
          2 * (theirs->time_ns - offset_ns - mine->time_ns) <
              wait.waited_ns()) {
        return {mine->time_ns, theirs->time_ns};
      }
    }
    return since;
  }

  // Follows the chain of work that led to `point` back to `since_ns`, and adds
  // sign x (the chain's time in each label) to `labels_`. Returns the time that
  // the chain spent waiting for other ranks. If `sign` is positive, also adds
  // the causes of those waits to `passed_on_`.
  double AddPath(LanePoint point, int64_t since_ns, double sign) {
    double waited_ns = 0;
    const Entry* entry = EntryBefore(point.lane, point.time_ns);
    for (size_t steps = 0; entry != nullptr && point.time_ns > since_ns &&
                           steps < 4 * history_length_;
         ++steps) {
      const int64_t end_ns = std::min(point.time_ns, entry->end_ns);
      const int64_t ready_ns =
          std::min(std::max(entry->ready_ns, since_ns), end_ns);
      // Adding 1 turns kNoId into the key 0.
      labels_.Add(entry->label.index() + 1,
                  sign * static_cast<double>(end_ns - ready_ns));
      if (entry->source_lane != kNoId) {
        point = {entry->source_lane, ready_ns};
        entry = EntryBefore(point.lane, point.time_ns);
        continue;
      }
      if (const auto ns = static_cast<double>(
              ready_ns - std::max(entry->begin_ns, since_ns));
          ns > 0) {
        waited_ns += ns;
        for (const Share& share : entry->causes) {
          if (sign > 0 && share.fraction > 0) {
            passed_on_.Add(share.delay, ns * share.fraction);
          }
        }
      }
      point.time_ns = entry->begin_ns;
      entry = entry == histories_[point.lane].data() ? nullptr : entry - 1;
    }
    return waited_ns;
  }

  uint32_t DelayOf(uint32_t process, NameId label, const CallSite& late_for) {
    const auto [entry, is_new] = delay_ids_.try_emplace(
        {process, label, late_for.call, late_for.scope}, result_.delays.size());
    if (is_new) result_.delays.push_back({process, label, late_for});
    return entry->second;
  }

  // Returns how much of the time since `since_ns` has been dropped from the
  // lane's history.
  [[nodiscard]] int64_t Forgotten(uint32_t lane, int64_t since_ns) const {
    const std::vector<Entry>& history = histories_[lane];
    return history.size() < history_length_
               ? 0
               : std::max<int64_t>(history.front().begin_ns - since_ns, 0);
  }

  // Fills `causes_` with the causes of a wait, largest first.
  void FindCauses(const Wait& wait) {
    const LanePoint& source = wait.last.source;
    const Since since = LastMeeting(wait);
    const int64_t forgotten_ns =
        std::max(Forgotten(wait.lane, since.waiting_ns),
                 Forgotten(source.lane, since.late_ns));
    labels_.Clear();
    passed_on_.Clear();
    causes_.clear();
    const double late_waited_ns =
        AddPath(source, since.late_ns + forgotten_ns, 1);
    const double extra_waited_ns =
        late_waited_ns -
        AddPath({wait.lane, wait.from_ns}, since.waiting_ns + forgotten_ns, -1);
    double largest = 0;
    if (extra_waited_ns > 0) {
      for (const auto& [delay, ns] : passed_on_.entries()) {
        causes_.push_back({ns * extra_waited_ns / late_waited_ns, delay, true});
        largest = std::max(largest, causes_.back().weight);
      }
    }
    for (const auto& [key, ns] : labels_.entries()) {
      largest = std::max(largest, ns);
    }
    const double min_weight = kMinRelativeCause * largest;
    std::erase_if(
        causes_, [&](const Cause& cause) { return cause.weight < min_weight; });
    const uint32_t late = ProcessOf(source.lane);
    for (const auto& [key, ns] : labels_.entries()) {
      if (ns <= 0 || ns < min_weight) continue;
      causes_.push_back(
          {ns, DelayOf(late, key - 1, wait.last.source_site), false});
    }
    // If nothing that was recorded explains the wait, blame the late rank
    // without a label.
    if (causes_.empty()) {
      causes_.push_back(
          {1, DelayOf(late, kNoId, wait.last.source_site), false});
    }
    std::ranges::sort(causes_, std::greater<>(), &Cause::weight);
  }

  // Adds the wait to the costs of its causes, and stores those in `entry`.
  void Charge(const Wait& wait, Entry& entry) {
    FindCauses(wait);
    double total = 0;
    double remembered = 0;
    for (size_t i = 0; i < causes_.size(); ++i) {
      total += causes_[i].weight;
      if (i < entry.causes.size()) remembered = total;
    }
    for (size_t i = 0; i < std::min(causes_.size(), entry.causes.size()); ++i) {
      entry.causes[i] = {causes_[i].delay,
                         static_cast<float>(causes_[i].weight / remembered)};
    }
    if (!wait.last.is_selected) return;
    const auto kind = static_cast<size_t>(wait.last.kind);
    result_.processes[ProcessOf(wait.lane)].waited_ns[kind] += wait.waited_ns();
    // The largest cause gets what rounding leaves, so that the sum is exact.
    int64_t left_ns = wait.waited_ns();
    for (size_t i = causes_.size(); i-- > 0;) {
      const Cause& cause = causes_[i];
      const auto ns =
          i == 0 ? left_ns
                 : static_cast<int64_t>(static_cast<double>(wait.waited_ns()) *
                                        cause.weight / total);
      if (ns == 0) continue;
      left_ns -= ns;
      Delay::Cost& cost = result_.delays[cause.delay].costs[kind];
      // A delay that is both a direct and an indirect cause counts once.
      if (std::none_of(
              causes_.begin(), causes_.begin() + static_cast<ptrdiff_t>(i),
              [&](const Cause& other) { return other.delay == cause.delay; })) {
        ++cost.count;
      }
      cost.ns += ns;
      if (cause.is_indirect) cost.indirect_ns += ns;
    }
  }

  const JobGraph& graph_;
  size_t history_length_;
  std::vector<std::vector<Entry>> histories_;  // By lane.
  std::vector<int64_t> barriers_ns_;  // By lane: when its last barrier began.
  std::vector<std::vector<Meeting>> meetings_;  // By process.
  // For each pair of processes, when either last waited for the other.
  // Since::waiting_ns is on the clock of the key's first process.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Since> last_waits_;
  std::vector<std::vector<int64_t>> work_ns_;  // By process and place.
  absl::flat_hash_map<std::tuple<uint32_t, NameId, NameId, NameId>, uint32_t>
      delay_ids_;
  // The state of the wait that is being charged.
  Weights labels_;     // By label: the late rank's time - the waiting rank's.
  Weights passed_on_;  // By delay: the late rank's own waits that it caused.
  std::vector<Cause> causes_;
  JobDelays result_;
};

}  // namespace

JobDelays FindDelays(JobGraph& graph) {
  DelayFinder finder(graph);
  Sweep(graph, finder);
  return std::move(finder).Finish();
}

}  // namespace gpuprof::analysis
