// Synchronizes the clocks of a job's hosts from the recorded MPI messages and
// collectives. Each of those gives a happens-before relation (an Edge) between
// two clocks. The clocks are arranged in a spanning tree, each is fitted
// against its parent (clock_fit.h), and the fits are composed to refer to the
// clock of the lowest rank.
#include "analysis/communication/clocks.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;

// The processes of one host convert their cycle counters separately, but their
// timestamps differ by less than this.
constexpr int64_t kMaxHostSkewNs = 20'000;
// A smaller discontinuity between two lines of a ClockModel is not reported as
// a jump of the clock, because a line also ends when the drift changes.
constexpr int64_t kMinStepNs = 1'000'000;

// A bound on, or an estimate of, a clock's offset against its parent.
struct Observation {
  enum : int64_t { kLowerBound, kUpperBound, kEstimate };

  auto operator<=>(const Observation&) const = default;

  int64_t clock;
  int64_t time_ns;
  int64_t type;  // An estimate sorts after the bounds of the same time.
  int64_t offset_ns;
  int64_t error_ns;
};

// Returns the cost of fitting one clock directly against another. The costs are
// so far apart that a chain of good links beats a single worse one.
// `edges_each_way` counts the Edges between the two clocks, in the direction
// that has fewer. Two edges each way may be just MPI_Init and MPI_Finalize,
// which are accurate only to milliseconds. Edges in one direction bound the
// offset on one side only.
uint64_t LinkCost(uint64_t edges_each_way) {
  return edges_each_way > 2 ? 1 : edges_each_way > 0 ? 1 << 10 : 1 << 30;
}

}  // namespace

Clocks::Clocks(MessageMatcher& matcher) {
  AssignClocks(matcher, {});
  // Reading the edges again is much faster than matching the endpoints again.
  Edges edges;
  EdgeCounts counts;
  std::vector<std::string> split_hosts;
  // An edge that runs backwards in time within one host shows that the host's
  // ranks do not share a clock.
  const auto count_edge = [&](const Edge& edge) {
    edges.Add(edge);
    if (edge.from != edge.to) {
      ++counts[{edge.from, edge.to}];
    } else if (edge.from_ns - edge.to_ns > kMaxHostSkewNs &&
               !absl::c_linear_search(split_hosts, clocks_[edge.to].host)) {
      split_hosts.push_back(clocks_[edge.to].host);
    }
  };
  ForEachEdge(matcher, count_edge);
  if (!split_hosts.empty()) {
    AssignClocks(matcher, split_hosts);
    edges = Edges();
    counts.clear();
    ForEachEdge(matcher, count_edge);
  }
  edges.Seal();
  if (clocks_.size() > 1) Fit(edges, counts);
  ComputeErrorBound(edges);
  status_.Update(edges.status());
}

void Clocks::AssignClocks(const MessageMatcher& matcher,
                          const std::vector<std::string>& split_hosts) {
  clocks_.clear();
  absl::flat_hash_map<std::string, uint32_t> host_clocks;
  for (const auto& [number, rank] : matcher.ranks()) {
    auto clock = static_cast<uint32_t>(clocks_.size());
    if (!rank.host.empty() && !absl::c_linear_search(split_hosts, rank.host)) {
      clock = host_clocks.try_emplace(rank.host, clock).first->second;
    }
    if (clock == clocks_.size()) {
      clocks_.push_back({.host = rank.host, .to_unix_ns = rank.to_unix_ns});
    }
    clocks_[clock].ranks.push_back(number);
    clock_of_[number] = clock;
  }
}

// A message is sent before its receive or probe returns.
void Clocks::ForEachEdge(MessageMatcher& matcher,
                         absl::FunctionRef<void(const Edge&)> visit) const {
  matcher.ForEachMatch([&](absl::Span<const Endpoint> endpoints) {
    if (endpoints.size() < 2) return;
    const Endpoint& send = endpoints.front();
    if (send.role != Endpoint::kSend) return VisitCollective(endpoints, visit);
    for (const Endpoint& endpoint : endpoints.subspan(1)) {
      if (endpoint.role == Endpoint::kSend || !endpoint.has_ended) continue;
      visit({.from = clock_of_.at(send.rank),
             .to = clock_of_.at(endpoint.rank),
             .from_ns = send.posted_ns,
             .to_ns = endpoint.to_ns});
    }
  });
}

// Every rank enters a synchronizing collective before any rank leaves it.
void Clocks::VisitCollective(absl::Span<const Endpoint> endpoints,
                             absl::FunctionRef<void(const Edge&)> visit) const {
  struct Times {
    int64_t last_entry_ns = INT64_MIN;
    int64_t first_exit_ns = INT64_MAX;
  };
  // The shortest time that a rank spent in the collective, if it is blocking.
  std::optional<int64_t> min_ns;
  const auto emit = [&](const auto& from, const auto& to) {
    if (to.second.first_exit_ns == INT64_MAX) return;
    Edge result = {.from = from.first,
                   .to = to.first,
                   .from_ns = from.second.last_entry_ns,
                   .to_ns = to.second.first_exit_ns};
    if (min_ns && from.second.first_exit_ns != INT64_MAX) {
      result.exit_ns = from.second.first_exit_ns;
      result.min_call_ns = *min_ns;
    }
    visit(result);
  };
  std::map<uint32_t, Times> by_clock;
  for (const Endpoint& endpoint : endpoints) {
    if (!endpoint.is_synchronizing) continue;
    Times& times = by_clock[clock_of_.at(endpoint.rank)];
    times.last_entry_ns = std::max(times.last_entry_ns, endpoint.posted_ns);
    if (!endpoint.has_ended) continue;
    times.first_exit_ns = std::min(times.first_exit_ns, endpoint.to_ns);
    // The call that waited also posted the operation, so it is blocking.
    if (endpoint.from_ns <= endpoint.posted_ns) {
      min_ns = std::min(min_ns.value_or(INT64_MAX),
                        endpoint.to_ns - endpoint.posted_ns);
    }
  }
  // Pair each clock only with itself and with the first clock, because all
  // pairs would take quadratic time.
  for (const auto& entry : by_clock) {
    emit(entry, entry);
    if (&entry == &*by_clock.begin()) continue;
    emit(*by_clock.begin(), entry);
    emit(entry, *by_clock.begin());
  }
}

std::vector<std::pair<uint32_t, uint32_t>> Clocks::SpanningTree(
    const EdgeCounts& counts) const {
  std::vector<std::vector<std::pair<uint32_t, uint64_t>>> links(clocks_.size());
  for (const auto& [ends, count] : counts) {
    const auto back = counts.find({ends.second, ends.first});
    const uint64_t each_way =
        back == counts.end() ? 0 : std::min(count, back->second);
    const uint64_t cost = LinkCost(each_way);
    links[ends.first].emplace_back(ends.second, cost);
    if (each_way == 0) links[ends.second].emplace_back(ends.first, cost);
  }
  // Dijkstra's algorithm from clock 0. A clock that is not connected starts a
  // new search, and gets clock 0 as its parent. A Path is (cost, clock,
  // parent).
  using Path = std::tuple<uint64_t, uint32_t, uint32_t>;
  std::priority_queue<Path, std::vector<Path>, std::greater<>> paths;
  std::vector<bool> reached(clocks_.size());
  std::vector<std::pair<uint32_t, uint32_t>> tree;
  for (uint32_t start = 0; start < clocks_.size(); ++start) {
    for (paths.emplace(0, start, 0); !paths.empty();) {
      const auto [cost, clock, parent] = paths.top();
      paths.pop();
      if (reached[clock]) continue;
      reached[clock] = true;
      if (clock != 0) tree.emplace_back(clock, parent);
      for (const auto& [next, step] : links[clock]) {
        if (!reached[next]) paths.emplace(cost + step, next, clock);
      }
    }
  }
  return tree;
}

void Clocks::Fit(const Edges& edges, const EdgeCounts& counts) {
  const auto tree = SpanningTree(counts);
  std::vector<uint32_t> parents(clocks_.size(), kNoId);
  std::vector<ClockFit> fits(clocks_.size(), ClockFit(0));
  for (const auto& [clock, parent] : tree) {
    parents[clock] = parent;
    fits[clock] =
        ClockFit(clocks_[parent].to_unix_ns - clocks_[clock].to_unix_ns);
  }
  // With offset = clock - parent, an edge from the parent gives an upper bound
  // and an edge to it a lower bound. ClockFit needs them in time order, and
  // there may be too many to sort in memory.
  ExternalSorter<Observation> samples;
  edges.ForEach([&](const Edge& edge) {
    if (parents[edge.to] == edge.from) {
      samples.Add({edge.to, edge.to_ns, Observation::kUpperBound,
                   edge.to_ns - edge.from_ns});
      if (edge.exit_ns != Endpoint::kUnknown) {
        samples.Add({edge.to, edge.to_ns, Observation::kEstimate,
                     edge.to_ns - edge.exit_ns, edge.min_call_ns});
      }
    } else if (parents[edge.from] == edge.to) {
      samples.Add({edge.from, edge.from_ns, Observation::kLowerBound,
                   edge.from_ns - edge.to_ns});
    }
  });
  samples.ForEach([&](const Observation& sample) {
    ClockFit& fit = fits[sample.clock];
    if (sample.type == Observation::kEstimate) {
      fit.AddEstimate(sample.time_ns, sample.offset_ns, sample.error_ns);
    } else {
      fit.Add(sample.time_ns, sample.offset_ns,
              sample.type == Observation::kUpperBound);
    }
  });
  status_ = samples.status();
  for (const auto& [index, parent] : tree) {
    Clock& clock = clocks_[index];
    clock.model =
        std::move(fits[index]).Finish().Compose(clocks_[parent].model);
    clock.offset_ns = clock.model.lines.front().offset_ns + clock.to_unix_ns -
                      clocks_[0].to_unix_ns;
  }
}

void Clocks::ComputeErrorBound(const Edges& edges) {
  // The error between two clocks is at most the sum of the two largest bounds.
  std::vector<int64_t> bounds = {0, 0};
  for (const Clock& clock : clocks_) {
    bounds.push_back(clock.model.bound_ns.value_or(0));
  }
  absl::c_sort(bounds, std::greater<>());
  bound_ns_ = bounds[0] + bounds[1];
  edges.ForEach([&](const Edge& edge) {
    const Clock& from = clocks_[edge.from];
    Clock& to = clocks_[edge.to];
    const int64_t latency_ns =
        to.model.Corrected(edge.to_ns) - from.model.Corrected(edge.from_ns);
    ++to.arrivals;
    to.min_latency_ns = std::min(to.min_latency_ns, latency_ns);
    // A latency that is still negative is an error that the fit did not
    // explain.
    if (from.model.bound_ns && to.model.bound_ns) {
      bound_ns_ = std::max(bound_ns_, -latency_ns);
    }
  });
}

std::string Clocks::Summary() const {
  const size_t measured = absl::c_count_if(clocks_, [](const Clock& clock) {
    return clock.model.bound_ns.has_value();
  });
  if (clocks_.size() == 1) return "The ranks share one host's clock.";
  if (measured < 2) return "The error between the ranks' clocks is not known.";
  return absl::StrCat(
      measured,
      " clocks are corrected for offset and drift; the error bound is ",
      Time(bound_ns_), ".");
}

std::vector<std::string> Clocks::Warnings() const {
  std::vector<uint32_t> unmeasured;
  int64_t step_ns = 0;
  for (const Clock& clock : clocks_) {
    step_ns = std::max(step_ns, clock.model.largest_step_ns);
    if (!clock.model.bound_ns) {
      absl::c_copy(clock.ranks, std::back_inserter(unmeasured));
    }
  }
  absl::c_sort(unmeasured);
  std::vector<std::string> warnings;
  if (!unmeasured.empty()) {
    warnings.push_back(absl::StrCat(
        "the clock of rank ", format::RankList::Format(unmeasured),
        " could not be measured, because messages did not go both ways; its "
        "wait times rely on the hosts' wall clocks, which may differ by "
        "milliseconds"));
  }
  if (step_ns >= std::max(kMinStepNs, bound_ns_)) {
    warnings.push_back(
        absl::StrCat("a clock jumped by ", Time(step_ns),
                     "; calls that span the jump may be off by that much"));
  }
  return warnings;
}

}  // namespace gpuprof::analysis
