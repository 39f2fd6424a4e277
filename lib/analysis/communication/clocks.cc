#include "analysis/communication/clocks.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;

// More than the processes of one host differ by, through their cycle counters.
constexpr int64_t kOneClockNs = 20'000;
// A line may also end because the rate has changed.
constexpr int64_t kMinStepNs = 1'000'000;

struct Limit {
  enum : int64_t { kAtLeast, kAtMost, kAbout };

  auto operator<=>(const Limit&) const = default;

  int64_t clock;
  int64_t time_ns;
  int64_t side;  // An estimate comes after the limit of its instant.
  int64_t offset_ns;
  int64_t within_ns;
};

// MPI_Init and MPI_Finalize alone give only milliseconds.
uint64_t CostOfLink(uint64_t orders_each_way) {
  return orders_each_way > 2 ? 1 : orders_each_way > 0 ? 1 << 10 : 1 << 30;
}

}  // namespace

Clocks::Clocks(MessageMatcher& ledger) {
  Assign(ledger, {});
  Links links;
  std::vector<std::string> split_hosts;
  const auto survey = [&](const Order& order) {
    if (order.from != order.to) {
      ++links[{order.from, order.to}];
    } else if (order.from_ns - order.to_ns > kOneClockNs &&
               !absl::c_linear_search(split_hosts, clocks_[order.to].host)) {
      split_hosts.push_back(clocks_[order.to].host);
    }
  };
  ForEachOrder(ledger, survey);
  if (!split_hosts.empty()) {
    Assign(ledger, split_hosts);
    links.clear();
    ForEachOrder(ledger, survey);
  }
  if (clocks_.size() > 1) Fit(ledger, links);
  Check(ledger);
}

void Clocks::Assign(const MessageMatcher& ledger,
                    const std::vector<std::string>& split_hosts) {
  clocks_.clear();
  absl::flat_hash_map<std::string, uint32_t> of_host;
  for (const auto& [number, rank] : ledger.ranks()) {
    auto clock = static_cast<uint32_t>(clocks_.size());
    if (!rank.host.empty() && !absl::c_linear_search(split_hosts, rank.host)) {
      clock = of_host.try_emplace(rank.host, clock).first->second;
    }
    if (clock == clocks_.size()) {
      clocks_.push_back({.host = rank.host, .wall_ns = rank.wall_ns});
    }
    clocks_[clock].ranks.push_back(number);
    clock_of_[number] = clock;
  }
}

void Clocks::ForEachOrder(MessageMatcher& ledger,
                          absl::FunctionRef<void(const Order&)> visit) const {
  ledger.ForEachMeeting([&](absl::Span<const Endpoint> sides) {
    if (sides.size() < 2) return;
    const Endpoint& send = sides.front();
    if (send.role != Endpoint::kSend) return ForEachOrderOfCollective(sides, visit);
    for (const Endpoint& side : sides.subspan(1)) {
      if (side.role == Endpoint::kSend || !side.ended) continue;
      visit({clock_of_.at(send.rank), send.posted_ns, clock_of_.at(side.rank),
             side.to_ns});
    }
  });
}

void Clocks::ForEachOrderOfCollective(
    absl::Span<const Endpoint> sides,
    absl::FunctionRef<void(const Order&)> visit) const {
  struct Times {
    int64_t last_entry_ns = INT64_MIN;
    int64_t first_exit_ns = INT64_MAX;
  };
  std::optional<int64_t> least_ns;
  const auto order = [&](const auto& from, const auto& to) {
    if (to.second.first_exit_ns == INT64_MAX) return;
    Order one = {from.first, from.second.last_entry_ns, to.first,
                 to.second.first_exit_ns};
    if (least_ns && from.second.first_exit_ns != INT64_MAX) {
      one.exit.emplace(from.second.first_exit_ns, *least_ns);
    }
    visit(one);
  };
  std::map<uint32_t, Times> by_clock;
  for (const Endpoint& side : sides) {
    if (!side.is_synchronizing) continue;
    Times& times = by_clock[clock_of_.at(side.rank)];
    times.last_entry_ns = std::max(times.last_entry_ns, side.posted_ns);
    if (!side.ended) continue;
    times.first_exit_ns = std::min(times.first_exit_ns, side.to_ns);
    if (side.from_ns <= side.posted_ns) {
      least_ns =
          std::min(least_ns.value_or(INT64_MAX), side.to_ns - side.posted_ns);
    }
  }
  // All pairs would take quadratic time.
  for (const auto& one : by_clock) {
    order(one, one);
    if (&one == &*by_clock.begin()) continue;
    order(*by_clock.begin(), one);
    order(one, *by_clock.begin());
  }
}

std::vector<std::pair<uint32_t, uint32_t>> Clocks::Tree(
    const Links& links) const {
  std::vector<std::vector<std::pair<uint32_t, uint64_t>>> edges(clocks_.size());
  for (const auto& [ends, count] : links) {
    const auto back = links.find({ends.second, ends.first});
    const uint64_t least =
        back == links.end() ? 0 : std::min(count, back->second);
    const uint64_t cost = CostOfLink(least);
    edges[ends.first].emplace_back(ends.second, cost);
    if (least == 0) edges[ends.second].emplace_back(ends.first, cost);
  }
  // Cost, clock, parent.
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
      for (const auto& [next, step] : edges[clock]) {
        if (!reached[next]) paths.emplace(cost + step, next, clock);
      }
    }
  }
  return tree;
}

void Clocks::Fit(MessageMatcher& ledger, const Links& links) {
  const auto tree = Tree(links);
  std::vector<uint32_t> parents(clocks_.size(), kNoId);
  std::vector<ClockFit> fits(clocks_.size(), ClockFit(0));
  for (const auto& [clock, parent] : tree) {
    parents[clock] = parent;
    fits[clock] = ClockFit(clocks_[parent].wall_ns - clocks_[clock].wall_ns);
  }
  ExternalSorter<Limit> limits;
  ForEachOrder(ledger, [&](const Order& order) {
    if (parents[order.to] == order.from) {
      limits.Add(
          {order.to, order.to_ns, Limit::kAtMost, order.to_ns - order.from_ns});
      if (order.exit) {
        limits.Add({order.to, order.to_ns, Limit::kAbout,
                    order.to_ns - order.exit->first, order.exit->second});
      }
    } else if (parents[order.from] == order.to) {
      limits.Add({order.from, order.from_ns, Limit::kAtLeast,
                  order.from_ns - order.to_ns});
    }
  });
  limits.ForEach([&](const Limit& limit) {
    ClockFit& fit = fits[limit.clock];
    if (limit.side == Limit::kAbout) {
      fit.AddEstimate(limit.time_ns, limit.offset_ns, limit.within_ns);
    } else {
      fit.Add(limit.time_ns, limit.offset_ns, limit.side == Limit::kAtMost);
    }
  });
  status_ = limits.status();
  for (const auto& [number, parent] : tree) {
    Clock& clock = clocks_[number];
    clock.course =
        std::move(fits[number]).Finish().Then(clocks_[parent].course);
    clock.offset_ns = clock.course.lines.front().offset_ns + clock.wall_ns -
                      clocks_[0].wall_ns;
  }
}

void Clocks::Check(MessageMatcher& ledger) {
  std::vector<int64_t> bounds = {0, 0};
  for (const Clock& clock : clocks_) {
    bounds.push_back(clock.course.bound_ns.value_or(0));
  }
  absl::c_sort(bounds, std::greater<>());
  bound_ns_ = bounds[0] + bounds[1];
  ForEachOrder(ledger, [&](const Order& order) {
    const Clock& from = clocks_[order.from];
    Clock& to = clocks_[order.to];
    const int64_t latency_ns =
        to.course.Corrected(order.to_ns) - from.course.Corrected(order.from_ns);
    ++to.arrivals;
    to.least_latency_ns = std::min(to.least_latency_ns, latency_ns);
    // What the fit could not explain is part of the error.
    if (from.course.bound_ns && to.course.bound_ns) {
      bound_ns_ = std::max(bound_ns_, -latency_ns);
    }
  });
}

std::string Clocks::Summary() const {
  const size_t measured = absl::c_count_if(clocks_, [](const Clock& clock) {
    return clock.course.bound_ns.has_value();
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
    step_ns = std::max(step_ns, clock.course.largest_step_ns);
    if (!clock.course.bound_ns) {
      absl::c_copy(clock.ranks, std::back_inserter(unmeasured));
    }
  }
  absl::c_sort(unmeasured);
  std::vector<std::string> warnings;
  if (!unmeasured.empty()) {
    warnings.push_back(absl::StrCat(
        "the clock of rank ", format::RankList::TextOf(unmeasured),
        " could not be measured, for want of messages both ways; waits that "
        "involve it rest on the hosts' times of day, which may be milliseconds "
        "apart"));
  }
  if (step_ns >= std::max(kMinStepNs, bound_ns_)) {
    warnings.push_back(
        absl::StrCat("a clock jumped by ", Time(step_ns),
                     "; the calls at that moment may be wrong by as much"));
  }
  return warnings;
}

}  // namespace gpuprof::analysis
