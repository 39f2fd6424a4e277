// Visits a job's dependency graph so that every interval comes after what it
// waited for. The graph consists of lanes (host threads and GPU streams, as
// sequences of intervals) and links (waits between ranks).
#include "analysis/graph/sweep.h"

#include <array>
#include <functional>
#include <queue>
#include <tuple>

namespace gpuprof::analysis {
namespace {

// The links, which are sorted by time, drive the sweep. A process is advanced
// only as far as the next link needs, and the intervals of its lanes are
// visited in the order of their end times.
class Sweeper {
 public:
  Sweeper(JobGraph& graph, SweepObserver& observer)
      : graph_(graph),
        observer_(observer),
        queues_(graph.processes().size()),
        pending_(graph.lanes().size()),
        absences_(graph.lanes().size()) {
    cursors_.reserve(graph.lanes().size());
    for (const auto& [process, lane] : graph.lanes()) {
      LaneCursor& cursor = cursors_.emplace_back(*lane);
      if (!cursor.Next()) continue;
      queues_[process].push(NextOf(cursors_.size() - 1));
      ++lane_count_;
    }
  }

  void Run() {
    graph_.links().links.ForEach([this](const Link& link) {
      // A rank may arrive at a collective at the very time that its previous
      // wait ends. That wait must be visited first.
      EndWaitsBefore(link.order_ns + (link.members == 0 ? 0 : 1));
      if (link.members == 0) return AddMessage(link);
      AdvanceTo({link.source_lane, link.source_ns});
      members_.push_back(link);
      if (members_.size() == link.members) AddCollective();
    });
    EndWaitsBefore(INT64_MAX);
    for (uint32_t process = 0; process < queues_.size(); ++process) {
      Advance(process, INT64_MAX);
    }
  }

 private:
  template <typename Item>
  using MinQueue = std::priority_queue<Item, std::vector<Item>, std::greater<>>;
  // The sort key of a lane's next interval: its end time, whether it waits for
  // other lanes, and the lane. Of intervals that end together, the waiting ones
  // come last.
  using Next = std::tuple<int64_t, bool, uint32_t>;
  // The end of a waiting call.
  struct Due {
    bool operator>(const Due& other) const { return order_ns > other.order_ns; }

    int64_t order_ns;  // On the reference clock.
    int64_t end_ns;    // On the lane's clock.
    uint32_t lane;
  };
  // A waiting call, with the dependencies that have been found so far.
  struct PendingWait {
    int64_t from_ns;
    int64_t end_ns;
    absl::InlinedVector<Dependency, 2> dependencies;
  };

  // The latest four time spans that a lane spent outside communication calls,
  // as a ring buffer. In such a span, MPI may have made no progress on the
  // lane's messages.
  struct SpansOutsideMpi {
    std::array<std::pair<int64_t, int64_t>, 4> latest = {};  // From, until.
    size_t count = 0;
    int64_t last_call_end_ns = INT64_MIN;
  };

  [[nodiscard]] Next NextOf(uint32_t lane) const {
    const LaneCursor& cursor = cursors_[lane];
    return {cursor.interval().end_ns, !cursor.sources().empty(), lane};
  }

  void Notify(uint32_t lane, int64_t from_ns, int64_t end_ns,
              absl::Span<const Dependency> dependencies) {
    const Dependency& last =
        *std::ranges::max_element(dependencies, {}, &Dependency::ready_ns);
    observer_.OnWait({lane, from_ns, end_ns, dependencies, last,
                      last.arrivals != nullptr && last.arrivals->is_blocking &&
                          last.arrivals->members.size() == lane_count_});
  }

  // Passes the lane's next interval to the observer, followed by its wait for
  // other lanes of the process, if it has one.
  void Visit(uint32_t process, uint32_t lane) {
    const LaneCursor& cursor = cursors_[lane];
    observer_.OnInterval(lane, cursor);
    if (cursor.interval().kind() == Interval::kTransfer) {
      SpansOutsideMpi& absences = absences_[lane];
      absences.latest[absences.count++ % absences.latest.size()] = {
          std::exchange(absences.last_call_end_ns, cursor.interval().end_ns),
          cursor.begin_ns()};
    }
    if (cursor.sources().empty()) return;
    const int64_t end_ns = cursor.interval().end_ns;
    absl::InlinedVector<Dependency, 2> dependencies;
    for (const LanePoint& source : cursor.sources()) {
      dependencies.push_back(
          {{graph_.FirstLaneOf(process) + source.lane, source.time_ns},
           std::min(source.time_ns, end_ns)});
    }
    Notify(lane, cursor.begin_ns(), end_ns, dependencies);
  }

  // Visits all intervals of the process that end by `time_ns`.
  void Advance(uint32_t process, int64_t time_ns) {
    MinQueue<Next>& queue = queues_[process];
    while (!queue.empty() && std::get<0>(queue.top()) <= time_ns) {
      const uint32_t lane = std::get<2>(queue.top());
      queue.pop();
      LaneCursor& cursor = cursors_[lane];
      // Stay on this lane while its next interval precedes those of all others.
      bool has_next = true;
      do {
        Visit(process, lane);
        has_next = cursor.Next();
      } while (has_next && cursor.interval().end_ns <= time_ns &&
               (queue.empty() || NextOf(lane) < queue.top()));
      if (has_next) queue.push(NextOf(lane));
    }
  }
  void AdvanceTo(const LanePoint& point) {
    Advance(graph_.lanes()[point.lane].process, point.time_ns);
  }

  // Makes the call of `link` depend on the source of `late`.
  void AddDependency(const Link& link, const Link& late,
                     std::shared_ptr<Arrivals> arrivals) {
    std::vector<PendingWait>& waits = pending_[link.lane];
    auto wait = std::ranges::find(waits, link.end_ns, &PendingWait::end_ns);
    const int64_t call_ns = link.end_ns - link.from_ns;
    if (wait == waits.end()) {
      wait = waits.insert(wait, {link.from_ns, link.end_ns});
      if (arrivals) {
        collectives_due_.push(
            {link.order_ns + call_ns - link.lead_ns, link.end_ns, link.lane});
      } else {
        messages_due_.push({link.order_ns, link.end_ns, link.lane});
      }
    }
    wait->dependencies.push_back(
        {{late.source_lane, late.source_ns},
         link.from_ns + std::min(link.lead_ns, call_ns),
         link.kind,
         link.is_selected,
         link.is_inferred,
         late.source_site,
         std::move(arrivals)});
  }

  // Adds the dependencies of a link to one other rank.
  void AddMessage(const Link& link) {
    if (link.waits) {
      AdvanceTo({link.source_lane, link.source_ns});
      AddDependency(link, link, nullptr);
    }
    if (!link.may_need_progress) return;
    // [from_ns, end_ns] is the part of the call that the link does not explain,
    // on the other rank's clock.
    const int64_t call_from_ns = link.source_ns - link.lead_ns;
    const int64_t from_ns =
        link.waits ? std::max(call_from_ns, link.source_ns) : call_from_ns;
    const int64_t end_ns = call_from_ns + link.end_ns - link.from_ns;
    AdvanceTo({link.source_lane, end_ns});
    // The call waited for the other rank to enter MPI if that rank was outside
    // MPI for over half of [from_ns, end_ns], and entered MPI before the call
    // ended.
    const auto check = [&](int64_t left_ns, int64_t entered_ns) {
      if (entered_ns > end_ns || entered_ns <= from_ns ||
          2 * (entered_ns - std::max(left_ns, from_ns)) <= end_ns - from_ns) {
        return;
      }
      Link entry = link;
      entry.source_ns = entered_ns;
      entry.lead_ns = entered_ns - call_from_ns;
      entry.is_inferred = true;
      AddDependency(entry, entry, nullptr);
    };
    const SpansOutsideMpi& absences = absences_[link.source_lane];
    for (const auto& [left_ns, entered_ns] : absences.latest) {
      check(left_ns, entered_ns);
    }
    const LaneCursor& current = cursors_[link.source_lane];
    if (current.interval().kind() == Interval::kTransfer) {
      check(absences.last_call_end_ns, current.begin_ns());
    }
  }

  // Turns the links in `members_` into dependencies.
  void AddCollective() {
    const auto early_ns = [](const Link& link) {
      return link.from_ns + link.lead_ns - link.source_ns;
    };
    const auto arrivals = std::make_shared<Arrivals>();
    arrivals->collective = members_.front().collective;
    arrivals->is_blocking = members_.front().is_blocking;
    arrivals->members.reserve(members_.size());
    for (const Link& link : members_) {
      arrivals->members.push_back(
          {{link.source_lane, link.source_ns}, early_ns(link)});
    }
    observer_.OnArrivals(*arrivals);
    const Link& last = *std::ranges::min_element(members_, {}, early_ns);
    for (const Link& link : members_) {
      if (link.waits) AddDependency(link, last, arrivals);
    }
    members_.clear();
  }

  // Passes the waiting calls that ended before `order_ns` to the observer. All
  // their links have been read by then.
  void EndWaitsBefore(int64_t order_ns) {
    while (!messages_due_.empty() || !collectives_due_.empty()) {
      const bool is_message = collectives_due_.empty() ||
                              (!messages_due_.empty() &&
                               collectives_due_.top() > messages_due_.front());
      const auto [due_ns, end_ns, lane] =
          is_message ? messages_due_.front() : collectives_due_.top();
      if (due_ns >= order_ns) return;
      is_message ? messages_due_.pop() : collectives_due_.pop();
      AdvanceTo({lane, end_ns});
      std::vector<PendingWait>& waits = pending_[lane];
      const auto wait = std::ranges::find(waits, end_ns, &PendingWait::end_ns);
      Notify(lane, wait->from_ns, end_ns, wait->dependencies);
      waits.erase(wait);
    }
  }

  JobGraph& graph_;
  SweepObserver& observer_;
  std::vector<LaneCursor> cursors_;     // By lane, at its next interval.
  std::vector<MinQueue<Next>> queues_;  // By process.
  std::vector<std::vector<PendingWait>> pending_;  // By lane.
  std::vector<SpansOutsideMpi> absences_;          // By lane.
  size_t lane_count_ = 0;  // The number of lanes that are not empty.
  // A FIFO is enough here, because messages' links are sorted by end time.
  std::queue<Due> messages_due_;
  MinQueue<Due> collectives_due_;
  std::vector<Link> members_;  // The links of the current collective.
};

}  // namespace

void Sweep(JobGraph& graph, SweepObserver& observer) {
  Sweeper(graph, observer).Run();
}

}  // namespace gpuprof::analysis
