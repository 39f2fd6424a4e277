// Derives the edges between ranks in a job's dependency graph from the matched
// messages, collectives and NCCL kernels. Each rank's part in an operation is
// an Endpoint, and the kind of operation decides which endpoint waits for
// which: a receive for its send, a broadcast for its root, and so on.
#include "analysis/graph/links.h"

#include <algorithm>
#include <cstdlib>

#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using Endpoints = absl::Span<const Endpoint>;

// How far the hosts' wall clocks may differ. This is the tolerance for matching
// NCCL kernels that have no recorded sequence number.
constexpr int64_t kWallClockErrorNs = 1'000'000;

// If the known waits explain all but this much of a call's duration, the call
// is not examined for further dependencies.
constexpr int64_t kMinStallNs = 50'000;

class LinkFinder {
 public:
  LinkFinder(const MessageMatcher& matcher, const Clocks& clocks,
             FindLane find_lane, JobLinks& out)
      : matcher_(matcher), clocks_(clocks), find_lane_(find_lane), out_(out) {}

  // Takes the endpoints of one operation, that is, each rank's part in it. A
  // message without both a send and a receive or probe is unmatched.
  void OnMatch(Endpoints endpoints) {
    const Endpoint::Role role = endpoints.front().role;
    if (role == Endpoint::kNccl) return OnNcclMatch(endpoints);
    out_.uses_host_calls = true;
    if (endpoints.size() > 1) MarkMatched(endpoints);
    if (role == Endpoint::kCollective) return OnCollective(endpoints);
    if (role != Endpoint::kSend || endpoints.size() == 1) {
      unmatched_ += std::ranges::count(endpoints, true, &Endpoint::is_selected);
      return;
    }
    for (const Endpoint& endpoint : endpoints.subspan(1)) {
      OnMessage(endpoints.front(), endpoint);
    }
  }

  void Finish() {
    const auto warn = [this](uint64_t count, const char* one, const char* many,
                             const char* rest) {
      out_.unmatched += count;
      if (count != 0) out_.warnings.push_back(Counted(count, one, many) + rest);
    };
    warn(unmatched_, "send or receive has", "sends and receives have",
         " no partner among the records, so no wait time is computed");
    warn(incomplete_, "collective lacks", "collectives lack",
         " some ranks' records, so the true waits may be longer");
    warn(unmatched_kernels_, "NCCL kernel", "NCCL kernels",
         " could not be matched with kernels of other ranks");
    if (matched_by_order_) {
      out_.notes.emplace_back(
          "NCCL kernels with no known communicator are matched by order, where "
          "all ranks ran the same operation at the same time.");
    }
  }

 private:
  // These return, on the job's reference clock, when the endpoint's operation
  // was posted, and when the call that waited for it began.
  [[nodiscard]] int64_t PostTime(const Endpoint& endpoint) const {
    return clocks_.Corrected(endpoint.rank, endpoint.posted_ns);
  }
  [[nodiscard]] int64_t WaitTime(const Endpoint& endpoint) const {
    return clocks_.Corrected(endpoint.rank, endpoint.from_ns);
  }
  static bool HasWaited(const Endpoint& endpoint) {
    return endpoint.from_ns != Endpoint::kUnknown;
  }

  void MarkMatched(Endpoints endpoints) {
    out_.matched += endpoints.size();
    for (const Endpoint& endpoint : endpoints) {
      out_.matched_ranks.insert(endpoint.rank);
    }
  }

  // Returns a link from `source` to the call of `waiting`, with `order_ns` and
  // `lead_ns` unset. With `at_wait`, the source is ready when it enters its own
  // waiting call, and otherwise when it posts the operation.
  [[nodiscard]] Link MakeLink(const Endpoint& waiting, const Endpoint& source,
                              WaitKind kind, bool at_wait) const {
    return {.from_ns = waiting.from_ns,
            .end_ns = waiting.to_ns,
            .source_ns = at_wait ? source.from_ns : source.posted_ns,
            .source_lane = find_lane_(
                source, at_wait ? source.wait_lane : source.post_lane),
            .lane = find_lane_(waiting, waiting.wait_lane),
            .source_site = source.site,
            .kind = kind,
            .is_selected = waiting.is_selected};
  }

  // Links the call of `waiting` to `source`.
  void AddLink(const Endpoint& waiting, const Endpoint& source, WaitKind kind) {
    if (!HasWaited(waiting) || source.posted_ns == Endpoint::kUnknown ||
        waiting.rank == source.rank) {
      return;
    }
    const int64_t from_ns = WaitTime(waiting);
    const int64_t lead_ns = PostTime(source) - from_ns;
    const int64_t call_ns = waiting.call_ns();
    // A send may be buffered, so it depends on the receiver only if the receive
    // was posted during the sender's waiting call.
    const bool waits =
        kind != WaitKind::kLateReceiver || (lead_ns > 0 && lead_ns <= call_ns);
    const bool may_need_progress =
        waiting.is_large &&
        call_ns - (waits ? std::max<int64_t>(lead_ns, 0) : 0) >= kMinStallNs;
    if (!waits && !may_need_progress) return;
    Link link = MakeLink(waiting, source, kind, /*at_wait=*/false);
    link.order_ns = from_ns + call_ns;
    link.lead_ns = lead_ns;
    link.waits = waits;
    link.may_need_progress = may_need_progress;
    link.is_inferred = kind == WaitKind::kLateReceiver;
    Add(link);
  }

  void Add(const Link& link) {
    if (link.lane != format::kNoId && link.source_lane != format::kNoId) {
      out_.links.Add(link);
    }
  }

  // Links the kernel of an NCCL send or receive to the start of its partner's.
  void AddKernelLink(const Endpoint& waiting, const Endpoint& source) {
    Link link =
        MakeLink(waiting, source, WaitKind::kNcclKernel, /*at_wait=*/false);
    link.order_ns = WaitTime(waiting) + waiting.call_ns();
    link.lead_ns = PostTime(source) - WaitTime(waiting);
    // If the ranks have different clocks, and the kernels' end times agree to
    // within the clock error, assume that the kernels ended together. The
    // difference of their durations is then a more exact wait.
    const int64_t by_durations_ns = waiting.call_ns() - source.call_ns();
    if (!clocks_.ShareAClock(waiting.rank, source.rank) &&
        std::abs(link.lead_ns - by_durations_ns) <= kWallClockErrorNs) {
      link.lead_ns = by_durations_ns;
    }
    // A send that ended before its receive began was buffered.
    if (link.lead_ns <= waiting.call_ns()) Add(link);
  }

  // MPI sends the data of a collective along a tree, so a member may also wait
  // for another member that forwards the data. This links each waiting call to
  // the last member that arrived before the call ended, if
  //   stall >= kMinStallNs and stall > end of the call - arrival,
  // where stall = arrival - max(begin of the call, `explained_ns`). With
  // `to_root`, the root is skipped, because it already waits for all members.
  void AddForwarders(Endpoints endpoints, int64_t explained_ns, bool to_root) {
    std::vector<std::pair<int64_t, const Endpoint*>> arrivals;
    for (const Endpoint& endpoint : endpoints) {
      arrivals.emplace_back(PostTime(endpoint), &endpoint);
    }
    absl::c_sort(arrivals);
    for (const Endpoint& endpoint : endpoints) {
      if (!HasWaited(endpoint) || (to_root && endpoint.is_root)) {
        continue;
      }
      const int64_t from_ns = WaitTime(endpoint);
      const int64_t end_ns = from_ns + endpoint.call_ns();
      const auto later = absl::c_partition_point(
          arrivals,
          [&](const auto& arrival) { return arrival.first <= end_ns; });
      if (later == arrivals.begin()) continue;
      const auto& [arrival_ns, member] = *std::prev(later);
      const int64_t stalled_ns = arrival_ns - std::max(from_ns, explained_ns);
      if (stalled_ns >= kMinStallNs && stalled_ns > end_ns - arrival_ns) {
        AddLink(endpoint, *member, WaitKind::kCollective);
      }
    }
  }

  void OnMessage(const Endpoint& send, const Endpoint& other) {
    AddLink(other, send, WaitKind::kLateSender);
    if (other.role == Endpoint::kReceive) {
      AddLink(send, other, WaitKind::kLateReceiver);
    }
  }

  // Outputs the links in `members_` as one collective, and clears them.
  void AddMembers(int64_t order_ns, bool is_blocking) {
    std::erase_if(members_, [](const Link& link) {
      return link.source_lane == format::kNoId;
    });
    ++collectives_;
    for (Link& link : members_) {
      link.order_ns = order_ns;
      link.collective = collectives_;
      link.members = members_.size();
      link.is_blocking = is_blocking;
      link.waits &= link.lane != format::kNoId;
      out_.links.Add(link);
    }
    members_.clear();
  }

  // Links a collective in which all members, or with `to_root` only the root,
  // wait for the last to arrive.
  void AddCollective(Endpoints endpoints, WaitKind kind, bool to_root) {
    int64_t last_post_ns = INT64_MIN;
    int64_t last_wait_ns = INT64_MIN;
    int64_t first_end_ns = INT64_MAX;
    bool is_blocking = true;
    bool all_waited = true;
    for (const Endpoint& endpoint : endpoints) {
      last_post_ns = std::max(last_post_ns, PostTime(endpoint));
      all_waited &= HasWaited(endpoint);
      is_blocking &= endpoint.from_ns <= endpoint.posted_ns;
      if (!all_waited) continue;
      const int64_t from_ns = WaitTime(endpoint);
      last_wait_ns = std::max(last_wait_ns, from_ns);
      first_end_ns = std::min(first_end_ns, from_ns + endpoint.call_ns());
    }
    // If no member completes a nonblocking collective before the last member
    // has entered its waiting call (such as MPI_Wait), the collective made no
    // progress in the background. Treat it as a blocking collective that begins
    // at the waiting calls.
    const bool at_wait = all_waited && !is_blocking &&
                         last_wait_ns > last_post_ns &&
                         last_wait_ns <= first_end_ns;
    const int64_t ready_ns = at_wait ? last_wait_ns : last_post_ns;
    for (const Endpoint& endpoint : endpoints) {
      Link& link =
          members_.emplace_back(MakeLink(endpoint, endpoint, kind, at_wait));
      link.waits = HasWaited(endpoint) && (endpoint.is_root || !to_root);
      if (!HasWaited(endpoint)) link.from_ns = link.end_ns = endpoint.posted_ns;
      link.lead_ns = ready_ns - clocks_.Corrected(endpoint.rank, link.from_ns);
    }
    AddMembers(ready_ns, all_waited && (is_blocking || at_wait) &&
                             endpoints.front().is_synchronizing);
    if (!all_waited || is_blocking || at_wait) return;
    // A member may still have needed another member to forward its data, which
    // happens only once the forwarder has entered its own waiting call.
    std::vector<Endpoint> at_waits(endpoints.begin(), endpoints.end());
    for (Endpoint& endpoint : at_waits) {
      endpoint.posted_ns = endpoint.from_ns;
      endpoint.post_lane = endpoint.wait_lane;
    }
    AddForwarders(at_waits, last_post_ns, /*to_root=*/false);
  }

  void OnCollective(Endpoints endpoints) {
    const Collective collective = endpoints.front().collective;
    // MPI_Init is not part of the program's work. For a neighborhood collective
    // or one of unknown kind, it is not known which ranks depend on which.
    if (collective == Collective::kInit || collective == Collective::kUnknown ||
        collective == Collective::kNeighbours) {
      return;
    }
    const bool is_end = collective == Collective::kFinalize;
    if (endpoints.size() < endpoints.front().members && !is_end) ++incomplete_;
    if (collective == Collective::kScan) {
      // A member waits only for the members before it.
      const Endpoint* latest = &endpoints.front();
      for (const Endpoint& endpoint : endpoints) {
        AddLink(endpoint, *latest, WaitKind::kCollective);
        if (PostTime(endpoint) > PostTime(*latest)) latest = &endpoint;
      }
    } else if (collective == Collective::kBroadcast ||
               collective == Collective::kScatter) {
      const auto* root = std::ranges::find(endpoints, true, &Endpoint::is_root);
      if (root == endpoints.end()) return;
      for (const Endpoint& endpoint : endpoints) {
        AddLink(endpoint, *root, WaitKind::kCollective);
      }
      AddForwarders(endpoints, PostTime(*root), /*to_root=*/false);
    } else if (endpoints.size() > 1) {
      const bool to_root = collective == Collective::kReduce ||
                           collective == Collective::kGather;
      AddCollective(endpoints,
                    is_end ? WaitKind::kFinalize : WaitKind::kCollective,
                    to_root);
      if (to_root) AddForwarders(endpoints, INT64_MIN, to_root);
    }
  }

  // Checks NCCL kernels that were matched only by their order. Their ranks must
  // have run equally many. A send must begin before its receive ends. The
  // kernels of a collective must have the same name and overlap in time.
  // Without a communicator, every rank must take part. The replays of a
  // captured call need not overlap if all were recorded, so the clocks may
  // differ.
  [[nodiscard]] bool IsPlausibleMatch(Endpoints endpoints) const {
    const Endpoint& first = endpoints.front();
    const auto count_of = [&](const Endpoint& endpoint) -> uint64_t {
      const auto& counts = matcher_.ranks().at(endpoint.rank).nccl_counts;
      const auto found = counts.find(endpoint.communicator);
      return found == counts.end() ? 0 : found->second;
    };
    if (first.is_nccl_message()) {
      const Endpoint& receive = endpoints.back();
      return endpoints.size() == 2 && count_of(first) != 0 &&
             count_of(first) == count_of(receive) &&
             PostTime(first) - (WaitTime(receive) + receive.call_ns()) <=
                 kWallClockErrorNs;
    }
    int64_t last_start_ns = INT64_MIN;
    int64_t first_end_ns = INT64_MAX;
    bool has_all_replays = first.is_replay;
    for (const Endpoint& endpoint : endpoints) {
      if (endpoint.site.call != first.site.call || count_of(endpoint) == 0 ||
          count_of(endpoint) != count_of(first)) {
        return false;
      }
      has_all_replays &= matcher_.ranks().at(endpoint.rank).has_no_gaps;
      last_start_ns = std::max(last_start_ns, PostTime(endpoint));
      first_end_ns = std::min(first_end_ns,
                              clocks_.Corrected(endpoint.rank, endpoint.to_ns));
    }
    if (has_all_replays) return true;
    return last_start_ns - first_end_ns <= kWallClockErrorNs &&
           (first.communicator != 0 ||
            endpoints.size() == matcher_.ranks().size());
  }

  // The kernels of an NCCL collective end together, so the shortest kernel is
  // the last to start. This needs no synchronized clocks.
  void OnNcclMatch(Endpoints endpoints) {
    const Endpoint& first = endpoints.front();
    if (endpoints.size() == 1 ||
        (first.is_inferred && !IsPlausibleMatch(endpoints))) {
      if (first.members != 1) unmatched_kernels_ += endpoints.size();
      return;
    }
    MarkMatched(endpoints);
    if (first.is_nccl_message()) {
      AddKernelLink(first, endpoints.back());
      return AddKernelLink(endpoints.back(), first);
    }
    matched_by_order_ |= first.communicator == 0;
    if (first.members != format::kNoId && endpoints.size() < first.members) {
      ++incomplete_;
    }
    const int64_t shortest_ns =
        std::ranges::min(endpoints, {}, &Endpoint::call_ns).call_ns();
    int64_t order_ns = INT64_MIN;
    for (const Endpoint& endpoint : endpoints) {
      order_ns = std::max(order_ns, PostTime(endpoint));
      members_
          .emplace_back(MakeLink(endpoint, endpoint, WaitKind::kNcclKernel,
                                 /*at_wait=*/false))
          .lead_ns = endpoint.call_ns() - shortest_ns;
    }
    AddMembers(order_ns, /*is_blocking=*/true);
  }

  const MessageMatcher& matcher_;
  const Clocks& clocks_;
  FindLane find_lane_;
  JobLinks& out_;
  std::vector<Link> members_;  // The links of the current collective.
  uint32_t collectives_ = 0;
  uint64_t unmatched_ = 0;   // Sends and receives without a partner.
  uint64_t incomplete_ = 0;  // Collectives that lack some members.
  uint64_t unmatched_kernels_ = 0;
  bool matched_by_order_ = false;
};

}  // namespace

JobLinks FindLinks(MessageMatcher& matcher, const Clocks& clocks,
                   FindLane find_lane) {
  JobLinks links;
  LinkFinder finder(matcher, clocks, find_lane, links);
  matcher.ForEachMatch([&](Endpoints match) { finder.OnMatch(match); });
  finder.Finish();
  return links;
}

}  // namespace gpuprof::analysis
